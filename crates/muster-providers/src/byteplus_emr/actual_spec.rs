//! A cluster and its node groups, converted to the form of a spec.

use std::ops::RangeInclusive;

use muster_core::model::Issue;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    live::Live,
    replies::{Cluster, NodeGroup},
    spec::{
        ChargeType, DATA_DISKS, DEFAULT_PROJECT, DISK_GB, DataDisks, DeployMode, Group, GroupType, HistoryServerMode,
        Spec, Subscription, SystemDisk, normalise_volume_type,
    },
    tags,
};
use crate::{ActualSpec, DesiredSpec, actual_spec::as_declared};

const GROUPS: &str = "spec.node_group_attributes";

pub fn read(live: &Live, declared: Option<&DesiredSpec<Spec>>) -> ActualSpec {
    let Some(cluster) = &live.cluster else { return ActualSpec::default() };
    let (spec, live_tags) = (declared.map(|desired| &desired.spec), cluster.tags());
    let (reported, node_defaults) = (&cluster.properties, &cluster.properties["NodeAttribute"]);
    let found = json!({
        "cluster_name": text(&reported["ClusterName"]),
        "region": live.region,
        "cluster_type": loosely(spec.map(|spec| &*spec.cluster_type), &reported["ClusterType"]),
        "release_version": text(&reported["ReleaseVersion"]),
        "application_names": applications(cluster, spec),
        "charge_type": word::<ChargeType>(&reported["ChargeType"]),
        "charge_pre_config": subscription(cluster, spec),
        "vpc_id": text(&reported["VpcId"]),
        "security_group_id": text(&reported["SecurityGroupId"]),
        "node_attribute": {
            "zone_id": text(&node_defaults["ZoneId"]),
            "ecs_iam_role": text(&node_defaults["EcsIamRole"]),
        },
        "node_group_attributes": lists_groups(live).then(|| groups(live, cluster, spec)),
        "deploy_mode": word::<DeployMode>(&reported["DeployMode"]),
        "security_mode": loosely(spec.and_then(|spec| spec.security_mode.as_deref()), &reported["SecurityMode"]),
        "history_server_mode": word::<HistoryServerMode>(&reported["HistoryServerMode"]),
        "project_name": text(&reported["ProjectName"]).filter(|name| spec.is_some() || *name != DEFAULT_PROJECT),
        "tags": tags::of_spec_as_found(&live_tags, declared),
    });
    ActualSpec {
        spec: without_unreported(found),
        tags: Some(declared.map(|desired| tags::labels_as_found(&live_tags, desired)).unwrap_or_default()),
        installation: cluster.installation(),
        gaps: gaps(live, cluster, spec),
    }
}

/// BytePlus may install more than was asked for, so the installed list is used only where the spec declares none.
fn applications<'a>(cluster: &'a Cluster, spec: Option<&Spec>) -> Option<Vec<&'a str>> {
    spec.is_none_or(|spec| spec.application_names.is_empty()).then(|| cluster.applications())
}

/// BytePlus never returns the period. The other terms are read-only, so they can differ from a document, and are
/// present even for `POST`.
fn subscription(cluster: &Cluster, spec: Option<&Spec>) -> Option<Subscription> {
    let terms = &cluster.properties["ChargePreConfig"];
    let renews = terms["AutoRenew"] == true;
    (cluster.is_prepaid() && spec.is_none_or(|spec| spec.charge_pre_config.is_none())).then(|| Subscription {
        charge_period: None,
        charge_period_unit: None,
        auto_renew: Some(renews),
        auto_renew_period: number(&terms["AutoRenewPeriod"], 1..=u32::MAX).filter(|_| renews),
        auto_renew_period_unit: word(&terms["AutoRenewPeriodUnit"]).filter(|_| renews),
        charge_type: None,
    })
}

/// Every cluster has masters. A list without them is incomplete, and no sign that anything was deleted.
fn lists_groups(live: &Live) -> bool {
    live.master().is_some()
}

fn groups(live: &Live, cluster: &Cluster, spec: Option<&Spec>) -> Vec<Value> {
    let declared = |actual: &NodeGroup| spec.and_then(|spec| spec.group(actual.name()));
    let mut all: Vec<_> = live.groups.iter().filter(|it| declared(it).is_some() || fits_a_document(it)).collect();
    all.sort_by_key(|actual| group_type(actual).map(|group_type| group_type as u8));
    // A change of the whole cluster's billing is not drift, and moves every group with it. The groups' billing is then
    // not compared.
    let billing_holds = spec.is_none_or(|spec| cluster.charge_type.as_deref() == Some(spec.charge_type.word()));
    all.into_iter().map(|actual| group(actual, cluster, declared(actual), billing_holds)).collect()
}

fn group_type(actual: &NodeGroup) -> Option<GroupType> {
    word(&actual.properties["NodeGroupType"])
}

fn fits_a_document(actual: &NodeGroup) -> bool {
    group_type(actual).is_some() && actual.node_count > 0
}

fn group(actual: &NodeGroup, cluster: &Cluster, declared: Option<&Group>, billing_holds: bool) -> Value {
    let reported = &actual.properties;
    let unless_implied = |name: &str, implied: &Value| match declared.is_none() && reported[name] == *implied {
        true => &Value::Null,
        false => &reported[name],
    };
    let charge_type = word::<ChargeType>(unless_implied("ChargeType", &cluster.properties["ChargeType"]));
    json!({
        "node_group_name": actual.name(),
        "node_group_type": group_type(actual),
        "node_count": actual.node_count,
        "ecs_instance_types": one_of(items(&actual.properties["EcsInstanceTypes"]), declared.map(|it| &*it.ecs_instance_types)),
        "subnet_ids": one_of(items(&actual.properties["SubnetIds"]), declared.map(|it| &*it.subnet_ids)),
        "zone_id": text(unless_implied("ZoneId", &cluster.properties["NodeAttribute"]["ZoneId"])),
        "system_disk": SystemDisk {
            volume_type: volume_type(&reported["SystemDisk"], declared.and_then(|it| it.system_disk.volume_type.as_deref())),
            size: number(&reported["SystemDisk"]["Size"], DISK_GB),
        },
        "data_disks": [data_disks(actual, declared.and_then(|it| it.data_disks.first()))],
        "charge_type": charge_type.filter(|_| billing_holds),
        "with_public_ip": unless_implied("WithPublicIp", &false.into()).as_bool(),
    })
}

/// A document allows one item. The declared item is preferred if BytePlus lists it among others.
fn one_of<'a>(found: &'a [Value], declared: Option<&'a [String]>) -> Option<[&'a str; 1]> {
    let is_found = |item: &&String| found.iter().filter_map(text).any(|other| other.eq_ignore_ascii_case(item));
    let kept = declared.unwrap_or_default().iter().find(is_found).map(String::as_str);
    kept.or_else(|| found.iter().find_map(text)).map(|item| [item])
}

fn data_disks(actual: &NodeGroup, declared: Option<&DataDisks>) -> DataDisks {
    let reported = match items(&actual.properties["DataDisks"]) {
        [only] => only,
        _ => &Value::Null,
    };
    let volume_type = volume_type(reported, declared.and_then(|disks| disks.volume_type.as_deref()));
    // Local disks come with the instance type, whatever was asked for.
    let is_chosen = !volume_type.as_ref().is_some_and(|name| name.starts_with("LOCAL_"));
    DataDisks {
        volume_type,
        size: number(&reported["Size"], DISK_GB).filter(|_| is_chosen),
        count: number(&reported["Count"], DATA_DISKS).filter(|_| is_chosen),
    }
}

fn volume_type(disk: &Value, declared: Option<&str>) -> Option<String> {
    let mut found = loosely(declared, &disk["VolumeType"]).map(str::to_owned);
    normalise_volume_type(&mut found);
    found
}

fn gaps(live: &Live, cluster: &Cluster, spec: Option<&Spec>) -> Vec<Issue> {
    let mut gaps = vec![
        Issue::new("spec.application_names", "BytePlus tells what is installed, which may be more than was asked for"),
        Issue::new("spec.application_extras", "BytePlus never returns settings, layouts or metadata connections"),
        Issue::new("spec.bootstrap_scripts", "BytePlus never returns the scripts"),
        match lists_groups(live) {
            true => Issue::new(GROUPS, "BytePlus never returns `ecs_key_pair_name`, `ecs_password` or `bandwidth`"),
            false => Issue::new(GROUPS, "BytePlus does not list this cluster's groups"),
        },
    ];
    if cluster.is_prepaid() {
        gaps.push(Issue::new("spec.charge_pre_config", "BytePlus never returns the period that was bought"));
    }
    for actual in live.groups.iter().filter(|it| spec.is_none_or(|spec| spec.group(it.name()).is_none())) {
        let name = actual.name();
        if !fits_a_document(actual) {
            gaps.push(Issue::new(GROUPS, format!("leaves out `{name}`, which is empty or of an unknown type")));
        } else if data_disks(actual, None).size.is_none() {
            gaps.push(Issue::new(GROUPS, format!("has the defaults for the data disks of `{name}`, not their size")));
        }
    }
    gaps
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Text whose letter case means nothing to BytePlus.
fn loosely<'a>(declared: Option<&'a str>, found: &'a Value) -> Option<&'a str> {
    as_declared(declared, text(found), str::eq_ignore_ascii_case)
}

/// `None` for a word that no document could hold.
fn word<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn number(value: &Value, allowed: RangeInclusive<u32>) -> Option<u32> {
    word(value).filter(|number| allowed.contains(number))
}

/// A `null` would mean that the field is unset, but here it only means that BytePlus did not report the field.
fn without_unreported(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let reported = fields.into_iter().filter(|(_, value)| !value.is_null());
            reported.map(|(name, value)| (name, without_unreported(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_unreported).collect(),
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_with(groups: &[Value]) -> ActualSpec {
        let resource = |properties: &Value| NodeGroup::read("id", properties.clone()).unwrap();
        let cluster =
            json!({"ClusterState": "RUNNING", "ChargeType": "POST", "DeployMode": "NOVEL", "SecurityMode": ""});
        let cluster = Some(Cluster::read("id", cluster).unwrap());
        read(&Live { region: "r".into(), task: None, cluster, groups: groups.iter().map(resource).collect() }, None)
    }

    fn group(name: &str, count: u32) -> Value {
        let disks = json!([{"VolumeType": "local_hdd", "Size": 1788, "Count": 8}]);
        json!({
            "NodeGroupName": name, "NodeGroupType": name.to_uppercase(), "NodeGroupState": "RUNNING",
            "NodeCount": count, "DataDisks": disks,
        })
    }

    #[test]
    fn a_list_without_masters_says_nothing_about_groups() {
        assert_eq!(read_with(&[group("task", 2)]).spec.get("node_group_attributes"), None);
    }

    #[test]
    fn what_no_document_could_hold_is_left_out() {
        let ActualSpec { spec, gaps, .. } = read_with(&[group("gateway", 1), group("master", 1), group("task", 0)]);
        assert_eq!([spec.get("deploy_mode"), spec.get("security_mode")], [None, None]);
        let master = json!({
            "node_group_name": "master", "node_group_type": "MASTER", "node_count": 1,
            "system_disk": {}, "data_disks": [{"volume_type": "LOCAL_HDD"}],
        });
        assert_eq!(spec["node_group_attributes"], json!([master]));
        for name in ["`gateway`", "`master`", "`task`"] {
            assert!(gaps.iter().any(|gap| gap.message.contains(name)), "{name}");
        }
    }
}

//! Keeps webhooks away from the server's own network, as far as the operator has not opened it.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
    sync::LazyLock,
};

use ipnet::IpNet;
use url::{Host, Url};

const LONGEST_URL: usize = 2000;

/// Blocked address ranges. The first entry that contains an address gives its description.
const CLOSED: &[(&str, &[&str])] = &[
    ("a loopback", &["127.0.0.0/8", "::1/128"]),
    ("an unspecified", &["0.0.0.0/8", "::/128"]),
    ("a private", &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"]),
    ("a link-local", &["169.254.0.0/16", "fe80::/10"]),
    ("a multicast", &["224.0.0.0/4", "ff00::/8"]),
    // For protocols, documentation, benchmarks and the future.
    ("a reserved", &["192.0.0.0/24", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/15"]),
    ("a reserved", &["240.0.0.0/4", "2001:db8::/32", "3fff::/20"]),
    // Teredo and 6to4 lead on to some IPv4 address, and nothing outside 2000::/3 is on the internet.
    ("a reserved", &["2001::/23", "2002::/16", "::/3", "4000::/2", "8000::/1"]),
];

static CLOSED_RANGES: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    let ranges = CLOSED.iter().flat_map(|(sort, ranges)| ranges.iter().map(move |range| (range, *sort)));
    ranges.map(|(range, sort)| (range.parse().expect("a range in CIDR form"), sort)).collect()
});

/// The ranges that the operator has allowed.
#[derive(Debug, Clone, Default)]
pub struct Guard(Vec<IpNet>);

/// Worded to follow "the URL".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("must be like https://example.com/hook, in at most {LONGEST_URL} characters")]
    Malformed,
    #[error("leads to {0} address; an operator can allow its range with `--webhook-allow`")]
    Closed(&'static str),
    #[error("must be https, unless an operator allows its address with `--webhook-allow`")]
    Unencrypted,
}

impl Guard {
    /// All that can be said without resolving a name.
    pub fn check_url(&self, text: &str) -> Result<Url, Refusal> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.as_str().len() <= LONGEST_URL).ok_or(Refusal::Malformed)?;
        let https = url.scheme() == "https";
        match url.host().ok_or(Refusal::Malformed)? {
            Host::Ipv4(address) => self.check(address.into(), https)?,
            Host::Ipv6(address) => self.check(address.into(), https)?,
            Host::Domain(_) if !https && self.0.is_empty() => return Err(Refusal::Unencrypted),
            Host::Domain(_) => {}
        }
        Ok(url)
    }

    pub fn check(&self, address: IpAddr, https: bool) -> Result<(), Refusal> {
        let reached = destination(address);
        if self.0.iter().any(|range| range.contains(&reached)) {
            return Ok(());
        }
        match CLOSED_RANGES.iter().find(|(range, _)| range.contains(&reached)) {
            Some((_, sort)) => Err(Refusal::Closed(sort)),
            None if https => Ok(()),
            None => Err(Refusal::Unencrypted),
        }
    }
}

/// An IPv4 address that is spelled as IPv6, mapped or for NAT64, counts as itself.
fn destination(address: IpAddr) -> IpAddr {
    const NAT64: Ipv6Addr = Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0);
    match address {
        IpAddr::V6(v6) if v6.to_bits() >> 32 == NAT64.to_bits() >> 32 => Ipv4Addr::from(v6.to_bits() as u32).into(),
        _ => address.to_canonical(),
    }
}

/// Ranges or single addresses, between commas or spaces.
impl FromStr for Guard {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let range = |text: &str| {
            let range = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| format!("`{text}` is not a range such as 10.20.0.0/16"))
        };
        list.split([',', ' ']).filter(|text| !text.is_empty()).map(range).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(allowed: &str, url: &str) -> Result<(), Refusal> {
        allowed.parse::<Guard>().unwrap().check_url(url).map(drop)
    }

    #[test]
    fn the_inner_network_is_closed_in_every_spelling() {
        let closed = [
            ("a loopback", "127.0.0.1 127.9.9.9 127.1 2130706433 0x7f.1 0177.0.0.1 [::1] [::ffff:127.0.0.1]"),
            ("an unspecified", "0.0.0.0 0 [::]"),
            ("a private", "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 [fd00::1] [64:ff9b::10.0.0.1]"),
            ("a link-local", "169.254.1.1 [fe80::1] [::ffff:a9fe:101] [64:ff9b::a9fe:101] example.com@169.254.1.1"),
            ("a multicast", "224.0.0.1 [ff02::1]"),
            ("a reserved", "255.255.255.255 198.18.0.1 [::10.0.0.1] [2002:a00:1::] [64:ff9b:1::1] [fec0::1] [2001::1]"),
        ];
        for (sort, hosts) in closed {
            for host in hosts.split(' ') {
                assert_eq!(verdict("", &format!("https://{host}/")), Err(Refusal::Closed(sort)), "{host}");
            }
        }
        for host in "172.32.0.1 100.128.0.1 [2600::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] example.com".split(' ') {
            assert_eq!(verdict("", &format!("https://{host}/")), Ok(()), "{host}");
            assert_eq!(verdict("", &format!("http://{host}/")), Err(Refusal::Unencrypted), "{host}");
        }
        for url in ["file:///hook", "ftp://example.com", "example.com/hook", ""] {
            assert_eq!(verdict("", url), Err(Refusal::Malformed), "{url}");
        }
    }

    #[test]
    fn the_operator_opens_only_what_they_list() {
        let allowed = "10.20.0.0/16, ::1";
        for url in ["http://10.20.3.4:8080/", "https://[::ffff:10.20.3.4]/", "http://[::1]/"] {
            assert_eq!(verdict(allowed, url), Ok(()), "{url}");
        }
        assert_eq!(verdict(allowed, "https://10.21.0.1/"), Err(Refusal::Closed("a private")));
        assert_eq!(verdict(allowed, "http://11.0.0.1/"), Err(Refusal::Unencrypted));
        assert!("10.0.0.0/33".parse::<Guard>().unwrap_err().contains("`10.0.0.0/33`"));
    }
}

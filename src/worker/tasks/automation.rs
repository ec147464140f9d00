//! Runs rounds of automation, and acts on their verdicts.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::Semaphore, task::JoinSet, time::Instant};

use crate::app::{
    App,
    automation::{self, CLUSTERS_IN_A_ROUND},
    context::backoff::{Pass, Task},
};

const POLL: Duration = Duration::from_secs(1);
/// Each action needs a connection. An action releases its permit while it waits for a provider.
const ACTS_AT_ONCE: usize = 4;

/// Actions run concurrently with the rounds, so a slow action delays no decision about another cluster.
pub async fn run(app: &Arc<App>) {
    let (mut acts, mut under_way, permits) = (JoinSet::new(), HashMap::new(), Arc::new(Semaphore::new(ACTS_AT_ONCE)));
    loop {
        let started = Instant::now();
        let round = automation::round(app).await;
        while let Some(ended) = acts.try_join_next_with_id() {
            under_way.retain(|_, task| *task != ended.as_ref().map_or_else(|panic| panic.id(), |(id, ())| *id));
        }
        match &round {
            Ok(round) if round.evaluated > 0 => {
                let (clusters, acting, micros) =
                    (round.evaluated, round.to_act_on.len(), started.elapsed().as_micros());
                tracing::debug!(clusters, acting, micros, "a round of automation");
                for &cluster in &round.to_act_on {
                    under_way
                        .entry(cluster)
                        .or_insert_with(|| acts.spawn(act(app.clone(), permits.clone(), cluster)).id());
                }
            }
            Err(error) => app.report("automation", error),
            _ => {}
        }
        if !round.is_ok_and(|round| round.evaluated == CLUSTERS_IN_A_ROUND) {
            tokio::time::sleep(POLL).await;
        }
    }
}

async fn act(app: Arc<App>, permits: Arc<Semaphore>, cluster: uuid::Uuid) {
    let attempt = async {
        let pass = {
            let _permit = permits.acquire().await;
            Pass::begin(&app, Task::Automation).await?
        };
        pass.attempt(cluster, cluster, automation::act(&app, cluster, &permits)).await
    };
    if let Err(error) = attempt.await {
        app.report("automation", &error);
    }
}

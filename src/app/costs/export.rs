//! A cost report as a CSV file of any length.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use futures::{Stream, TryStreamExt, stream};
use muster_core::{
    cost::{Summand, Tally},
    model::{CostFilter, CostLine, Dimension},
};
use tokio::sync::mpsc;

use super::report;
use crate::{
    app::{Actor, App, Error, Result},
    store::usage_reports::{Bundles, Scope},
};

const LINES_IN_A_CHUNK: usize = 1000;
/// A long file holds a database connection, so a client that stops reading is cut off.
const PATIENCE: Duration = Duration::from_secs(30);

/// Refuses a bad filter at once. A later failure breaks the stream off, so that no client takes a part for the whole.
pub async fn export(
    app: Arc<App>,
    actor: &Actor,
    filter: CostFilter,
) -> Result<impl Stream<Item = Result<String>> + use<>> {
    let (Scope { teams, period, now, .. }, dimensions) = report::read(&mut *app.db().await?, actor, &filter).await?;
    let (sender, mut receiver) = mpsc::channel(4);
    tokio::spawn(async move {
        let scope = Scope { teams, filter: &filter, period, now };
        if let Err(error) = write(&app, &scope, &dimensions, &sender).await {
            _ = sender.send(Err(error)).await;
        }
    });
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

async fn write(
    app: &App,
    scope: &Scope<'_>,
    dimensions: &[Dimension],
    to: &mpsc::Sender<Result<String>>,
) -> Result<()> {
    let send = async |text: String| {
        to.send_timeout(Ok(text), PATIENCE).await.map_err(|_| Error::from(anyhow!("the client has stopped reading")))
    };
    let send_lines = async |lines: Vec<CostLine>| {
        for chunk in lines.chunks(LINES_IN_A_CHUNK) {
            send(chunk.iter().map(CostLine::to_csv).collect()).await?;
        }
        Ok(())
    };
    send(CostLine::csv_titles(dimensions)).await?;
    let whole = report::lines(&mut *app.db().await?, scope, dimensions, drop).await?;
    if let Some(lines) = whole {
        return send_lines(lines).await;
    }

    // Too many rows to hold. The database sorts them, and the lines of a key go out once another key follows.
    let _turn = app.exporting.lock().await;
    let (mut db, mut query) = (app.db().await?, Bundles::new(scope, dimensions).sorted());
    let (mut bundles, mut tally) = (query.read(&mut db), Tally::new(dimensions));
    while let Some(bundle) = bundles.try_next().await? {
        if tally.count >= LINES_IN_A_CHUNK && !tally.has(&bundle.key) {
            send_lines(std::mem::replace(&mut tally, Tally::new(dimensions)).lines()).await?;
        }
        tally.add(&Summand::Spans(bundle));
    }
    send_lines(tally.lines()).await
}

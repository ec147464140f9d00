//! Everything behind the sandbox's one lock, and how it is loaded and saved.

use std::path::Path;

use anyhow::Context;

use super::Options;
use super::buckets::Buckets;
use super::calls::CallLog;
use super::clock::{Clock, Moment, wall_time};
use super::cloud::{Cloud, Conditions};
use super::faults::Faults;
use super::journal::{Entry, Journal};

/// The owner and id of the clock's record in the state file.
const CLOCK: &str = "clock";

/// The clouds and the clock survive a restart. The rest is test setup and is not saved.
pub struct World {
    pub clouds: Vec<Box<dyn Cloud>>,
    pub clock: Clock,
    pub buckets: Buckets,
    pub faults: Faults,
    pub calls: CallLog,
    pub list_lag_seconds: f64,
    journal: Option<Journal>,
    saved_clock: Option<Clock>,
}

impl World {
    pub fn open(options: Options, clouds: Vec<Box<dyn Cloud>>) -> anyhow::Result<Self> {
        let mut world = Self {
            clouds,
            clock: Clock::starting_at(wall_time()),
            buckets: Buckets::new(options.rate_factor)?,
            faults: Faults::default(),
            calls: CallLog::default(),
            list_lag_seconds: 0.0,
            journal: None,
            saved_clock: None,
        };
        if let Some(path) = &options.state_file {
            world.load(path).with_context(|| format!("cannot use {} for the sandbox's state", path.display()))?;
        }
        world.clock.set_speed(options.speed, wall_time())?;
        world.write_changes()?;
        Ok(world)
    }

    pub fn now(&self) -> Moment {
        self.clock.at(wall_time())
    }

    pub fn conditions(&self) -> Conditions {
        Conditions { now: self.now(), list_lag_seconds: self.list_lag_seconds }
    }

    pub fn cloud(&mut self, name: &str) -> Option<&mut Box<dyn Cloud>> {
        self.clouds.iter_mut().find(|cloud| cloud.name() == name)
    }

    /// A failure, such as a full disk, is only logged: it affects the next restart, but not the current call.
    pub fn save(&mut self) {
        if let Err(error) = self.write_changes() {
            tracing::error!("cannot save the sandbox's state: {error:#}");
        }
    }

    fn load(&mut self, path: &Path) -> anyhow::Result<()> {
        let (journal, entries) = Journal::open(path)?;
        for Entry { owner, id, record } in entries {
            if owner == CLOCK {
                self.clock = serde_json::from_value(record)?;
            } else {
                let cloud = self.cloud(&owner).with_context(|| format!("it holds an unknown cloud, {owner}"))?;
                cloud.state().restore(id, record)?;
            }
        }
        self.journal = Some(journal);
        Ok(())
    }

    fn write_changes(&mut self) -> anyhow::Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        let mut entries = Vec::new();
        if self.saved_clock != Some(self.clock) {
            entries.push(Entry { owner: CLOCK.into(), id: CLOCK.into(), record: serde_json::to_value(self.clock)? });
        }
        for cloud in &mut self.clouds {
            let changes = cloud.state().take_changes()?;
            entries.extend(changes.into_iter().map(|(id, record)| Entry { owner: cloud.name().into(), id, record }));
        }
        journal.append(&entries)?;
        self.saved_clock = Some(self.clock);
        Ok(())
    }
}

//! The duration and the cost of a pipeline's runs, as charts.

use muster_core::model::{Run, RunPhaseType, time_taken};

use crate::web::chart::{DOLLARS, Series, StackedBars, Unit};

const MINUTES: Unit = Unit { spell: |minutes, _| time_taken((minutes * 60.0).round() as i64), finest: 0.05 };
const PHASES: [(RunPhaseType, &str); 4] = [
    (RunPhaseType::Waiting, "Waiting"),
    (RunPhaseType::Starting, "Starting"),
    (RunPhaseType::Step, "Steps"),
    (RunPhaseType::Ending, "Ending"),
];

pub struct Trend {
    pub duration: StackedBars,
    /// `None` if no run had a price.
    pub cost: Option<StackedBars>,
}

impl Trend {
    /// `runs` are newest first. One that is under way is left out, because its bar would look like a quick, cheap run.
    pub fn of(runs: &[Run]) -> Option<Self> {
        let ended: Vec<&Run> = runs.iter().rev().filter(|run| run.state.has_ended()).collect();
        let has_several_a_day =
            ended.windows(2).any(|pair| pair[0].day() == pair[1].day() && pair[0].due_at != pair[1].due_at);
        let caption = |run: &&Run| match run.due_at.filter(|_| has_several_a_day) {
            Some(at) => at.format("%a %R UTC").to_string(),
            None => run.day().into(),
        };
        let columns: Vec<String> = ended.iter().map(caption).collect();
        let series = |name: &str, value: &dyn Fn(&Run) -> f64| Series {
            name: name.into(),
            values: ended.iter().map(|run| value(run)).collect(),
        };
        let phases = PHASES.map(|(phase_type, name)| {
            series(name, &|run| {
                let own = run.phases.iter().filter(|phase| phase.phase_type == phase_type);
                own.map(|phase| phase.seconds).sum::<i64>() as f64 / 60.0
            })
        });
        let cost = series("Estimated cost", &|run| run.cost.unwrap_or(0.0));
        (!ended.is_empty()).then(|| Self {
            duration: StackedBars::new(&columns, phases.into(), &MINUTES),
            cost: ended.iter().any(|run| run.cost.is_some()).then(|| StackedBars::new(&columns, vec![cost], &DOLLARS)),
        })
    }
}

//! The geometry of charts, which `chart.html` draws as SVG.
//!
//! Lengths are percentages of the plot, from its top left. So a chart fits any width, and its text keeps its size.

use std::cmp::Reverse;

use muster_core::{
    automation::{Point, plain, seconds, timestamp},
    model::{Event, Timestamp, dollars_spent},
};

/// How many series get their own colour. One further series is drawn in grey.
pub const COLOURS: usize = 6;

/// The maximum number of steps on the value axis, and of column captions. This many fit on a phone.
const MARKS: usize = 5;
/// The part of its column that a bar fills.
const BAR_WIDTH: f64 = 0.8;

pub struct Series {
    pub name: String,
    /// One for each column.
    pub values: Vec<f64>,
}

/// How values are formatted, and the smallest difference that the format shows.
pub struct Unit {
    /// Formats a value, given the step of its axis.
    pub spell: fn(f64, f64) -> String,
    pub finest: f64,
}

pub const COUNT: Unit = Unit { spell: |value, _| short(value), finest: 0.01 };
pub const NODES: Unit = Unit { spell: |value, _| short(value), finest: 1.0 };
pub const DOLLARS: Unit = Unit { spell: short_dollars, finest: 0.01 };

/// Omits the cents if the axis has steps of whole dollars.
fn short_dollars(amount: f64, step: f64) -> String {
    let spelled = dollars_spent(amount);
    spelled.strip_suffix(".00").filter(|_| step >= 1.0).unwrap_or(&spelled).into()
}

pub struct StackedBars {
    pub bars: Vec<Bar>,
    /// The labels of the value axis.
    pub ticks: Vec<Mark>,
    /// The labels under some of the columns.
    pub captions: Vec<Mark>,
    /// The names of the series.
    pub legend: Vec<String>,
}

pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub series: usize,
    pub title: String,
}

pub struct Mark {
    pub at: f64,
    pub text: String,
}

pub struct Line<'a> {
    pub name: &'a str,
    pub points: &'a [Point],
    pub join: Join,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    /// Each value holds until the next.
    Held,
    /// Like `Held`, but the line breaks where samples are missing.
    Sampled,
    Straight,
}

impl<'a> Line<'a> {
    pub fn sampled(name: &'a str, points: &'a [Point]) -> Self {
        Self { name, points, join: Join::Sampled }
    }
}

/// Values over time.
pub struct Lines {
    /// Each line's name, and its SVG path in a 100 by 100 box.
    pub lines: Vec<(String, String)>,
    pub ticks: Vec<Mark>,
    /// The labels of the time axis. The browser shows a label that has a timestamp in the local time zone.
    pub captions: Vec<(Mark, Option<Timestamp>)>,
    /// Markers for events, such as scaling decisions.
    pub flags: Vec<Mark>,
    start: f64,
    /// In seconds.
    pub length: f64,
}

impl Lines {
    pub fn over_time(lines: &[Line], unit: &Unit) -> Self {
        let mut chart = Self::new(lines, unit, &|_| String::new());
        let spelling = if chart.length < 600.0 { "%T UTC" } else { "%a %R UTC" };
        for (caption, moment) in &mut chart.captions {
            let at = timestamp(chart.start + chart.length * caption.at / 100.0);
            (caption.text, *moment) = (at.format(spelling).to_string(), Some(at));
        }
        chart
    }

    /// Labels the days in UTC, as budgets count them.
    pub fn over_days(lines: &[Line], unit: &Unit) -> Self {
        let mut chart = Self::new(lines, unit, &|_| String::new());
        // Within a few days, the date alone would read the same on each caption.
        let spelling = if chart.length < 3.0 * 86_400.0 { "%b %-d, %R UTC" } else { "%b %-d" };
        for (caption, _) in &mut chart.captions {
            caption.text = timestamp(chart.start + chart.length * caption.at / 100.0).format(spelling).to_string();
        }
        chart
    }

    pub fn flagging(mut self, events: &[Event]) -> Self {
        let flag = |event: &Event| Mark {
            at: percent(seconds(event.created_at) - self.start, self.length).min(100.0),
            text: event.message.replace('`', ""),
        };
        self.flags = events.iter().map(flag).collect();
        self
    }

    /// `caption` formats a time.
    pub fn new(lines: &[Line], unit: &Unit, caption: &dyn Fn(f64) -> String) -> Self {
        let all = || lines.iter().flat_map(|line| line.points);
        let range = |of: fn(&Point) -> f64| {
            all().map(of).fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)))
        };
        let ((start, end), (least, most)) = (range(|point| point.at), range(|point| point.value));
        let (step, _) = axis(most.max(0.0) - least.min(0.0), unit.finest);
        let (lowest, highest) = ((least.min(0.0) / step).floor() as i32, ((most / step).ceil() as i32).max(1));
        let (length, height) = ((end - start).max(1.0), step * f64::from(highest - lowest));
        let y = |value: f64| percent(step * f64::from(highest) - value, height);

        let path = |&Line { points, join, .. }: &Line| {
            let mut gaps: Vec<f64> = points.array_windows().map(|[a, b]| b.at - a.at).collect();
            gaps.sort_by(f64::total_cmp);
            let longest = gaps.get(gaps.len() * 9 / 10).map_or(0.0, |usual| 4.0 * usual).max(length / 50.0);
            let mut path = String::new();
            for (before, point) in std::iter::once(None).chain(points.iter().map(Some)).zip(points) {
                let (x, y) = (percent(point.at - start, length), y(point.value));
                path += &match before.filter(|before| join != Join::Sampled || point.at - before.at <= longest) {
                    // A run starts with a line of no length, so that a lone sample shows as a dot.
                    None => format!("M{x:.1} {y:.1}h0"),
                    Some(_) if join == Join::Straight => format!("L{x:.1} {y:.1}"),
                    Some(_) => format!("H{x:.1}V{y:.1}"),
                };
            }
            path
        };
        let tick =
            |count: i32| Mark { at: y(step * f64::from(count)), text: (unit.spell)(step * f64::from(count), step) };
        Self {
            lines: lines.iter().map(|line| (line.name.into(), path(line))).collect(),
            ticks: (lowest..=highest).map(tick).collect(),
            captions: [0.1, 0.5, 0.9]
                .map(|part| (Mark { at: 100.0 * part, text: caption(start + part * length) }, None))
                .into(),
            flags: Vec::new(),
            start,
            length,
        }
    }
}

/// Values against seconds.
pub struct Dots {
    pub dots: Vec<Dot>,
    pub ticks: Vec<Mark>,
    pub captions: Vec<Mark>,
    /// The series that have a dot: the number and the name of each.
    pub legend: Vec<(usize, &'static str)>,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub radius: u32,
    pub series: usize,
    pub title: String,
}

impl Dot {
    pub fn new(x: f64, y: f64, series: usize, title: String) -> Self {
        Self { x, y, radius: 5, series, title }
    }
}

impl Dots {
    /// `dots` come with their values, and get their places. The first series is on top. A dot under one of another series grows, so
    /// that it shows as a ring.
    pub fn new(mut dots: Vec<Dot>, series: &[&'static str], unit: &Unit) -> Self {
        let along = |of: fn(&Dot) -> f64, finest| axis(dots.iter().map(of).fold(0.0, f64::max), finest);
        let ((x_step, x_steps), (y_step, y_steps)) = (along(|dot| dot.x, 1.0), along(|dot| dot.y, unit.finest));
        for dot in &mut dots {
            dot.x = percent(dot.x / x_step, x_steps.into());
            dot.y = 100.0 - percent(dot.y / y_step, y_steps.into());
        }
        dots.sort_by_key(|dot| Reverse(dot.series));
        for index in (0..dots.len()).rev() {
            let Dot { x, y, series, radius, .. } = dots[index];
            let near = dots[index + 1..].iter().filter(|above| (above.x - x).hypot(above.y - y) < 1.0);
            let needed = |above: &Dot| above.radius + if above.series == series { 0 } else { 3 };
            dots[index].radius = near.map(needed).max().unwrap_or(radius);
        }
        dots.sort_by_key(|dot| Reverse(dot.radius));
        let tick = |count: u32| Mark {
            at: percent((y_steps - count).into(), y_steps.into()),
            text: (unit.spell)(y_step * f64::from(count), y_step),
        };
        let caption = |count: u32| Mark {
            at: percent(count.into(), x_steps.into()),
            text: format!("{} s", plain(x_step * f64::from(count))),
        };
        let legend =
            series.iter().copied().enumerate().filter(|(index, _)| dots.iter().any(|dot| dot.series == *index));
        Self {
            legend: legend.collect(),
            ticks: (0..=y_steps).map(tick).collect(),
            captions: (0..=x_steps).map(caption).collect(),
            dots,
        }
    }
}

impl StackedBars {
    /// The first series is at the bottom. A value that is not above zero gets no bar.
    pub fn new(columns: &[String], series: Vec<Series>, unit: &Unit) -> Self {
        let value = |series: &Series, column: usize| series.values.get(column).map_or(0.0, |value| value.max(0.0));
        let totals = (0..columns.len()).map(|column| series.iter().map(|it| value(it, column)).sum::<f64>());
        let (step, steps) = axis(totals.fold(0.0, f64::max), unit.finest);
        let (top, across) = (step * f64::from(steps), columns.len() as f64);

        let mut bars = Vec::new();
        for (column, caption) in columns.iter().enumerate() {
            let mut stacked = 0.0;
            for (index, one) in series.iter().enumerate().filter(|(_, it)| value(it, column) > 0.0) {
                let value = value(one, column);
                stacked += value;
                bars.push(Bar {
                    x: percent(column as f64 + (1.0 - BAR_WIDTH) / 2.0, across),
                    y: percent(top - stacked, top),
                    width: percent(BAR_WIDTH, across),
                    height: percent(value, top),
                    series: index,
                    title: format!("{caption}, {}: {}", one.name, (unit.spell)(value, 0.0)),
                });
            }
        }
        let tick = |value: f64| Mark { at: percent(top - value, top), text: (unit.spell)(value, step) };
        let caption =
            |(column, text): (usize, &String)| Mark { at: percent(column as f64 + 0.5, across), text: text.clone() };
        Self {
            bars,
            ticks: (0..=steps).map(|count| tick(step * f64::from(count))).collect(),
            captions: columns.iter().enumerate().step_by(columns.len().div_ceil(MARKS).max(1)).map(caption).collect(),
            legend: series.into_iter().map(|series| series.name).collect(),
        }
    }
}

/// Rounded to three decimals. 0 unless both `part` and `whole` are positive.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 && part > 0.0 { (part / whole * 1e5).round() / 1e3 } else { 0.0 }
}

/// Formats a value compactly for an axis label.
fn short(value: f64) -> String {
    let sizes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, letter) = sizes.into_iter().find(|(size, _)| value.abs() >= *size).unwrap_or((1.0, ""));
    format!("{}{letter}", plain(value / size))
}

/// A step of 1, 2 or 5 times a power of ten, and how many of them reach `highest`.
fn axis(highest: f64, finest: f64) -> (f64, u32) {
    let least = (highest / MARKS as f64).max(finest);
    let power = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| *step >= least);
    let step = step.unwrap_or(10.0 * power);
    (step, ((highest / step).ceil() as u32).clamp(1, MARKS as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(columns: usize, series: &[&[f64]]) -> StackedBars {
        let columns: Vec<_> = (1..=columns).map(|number| format!("day {number}")).collect();
        let series = series.iter().map(|values| Series { name: "etl".into(), values: values.to_vec() });
        StackedBars::new(&columns, series.collect(), &Unit { spell: |value, _| value.to_string(), finest: 1.0 })
    }

    fn marks(marks: &[Mark]) -> Vec<(f64, &str)> {
        marks.iter().map(|mark| (mark.at, &*mark.text)).collect()
    }

    #[test]
    fn bars_stack_from_the_bottom_under_a_round_top() {
        let chart = chart(2, &[&[20.0, 0.0], &[15.0, 10.0]]);
        let bars: Vec<_> = chart.bars.iter().map(|bar| (bar.series, [bar.x, bar.y, bar.width, bar.height])).collect();
        assert_eq!(bars, [(0, [5.0, 50.0, 40.0, 50.0]), (1, [5.0, 12.5, 40.0, 37.5]), (1, [55.0, 75.0, 40.0, 25.0])]);
        assert_eq!(chart.bars[1].title, "day 1, etl: 15");
        assert_eq!(marks(&chart.ticks), [(100.0, "0"), (75.0, "10"), (50.0, "20"), (25.0, "30"), (0.0, "40")]);
        assert_eq!(marks(&chart.captions), [(25.0, "day 1"), (75.0, "day 2")]);
    }

    #[test]
    fn a_line_steps_from_sample_to_sample_goes_below_zero_and_breaks_where_there_are_none() {
        let early = (0..=10).map(|at| Point { at: at.into(), value: -10.0 });
        let points: Vec<_> = early.chain([Point { at: 99.0, value: 0.0 }, Point { at: 100.0, value: 30.0 }]).collect();
        let unit = Unit { spell: |value, _| value.to_string(), finest: 1.0 };
        let chart = Lines::new(&[Line::sampled("lag", &points)], &unit, &|at| at.to_string());
        assert!(chart.lines[0].1.starts_with("M0.0 100.0h0H1.0V100.0"), "{}", chart.lines[0].1);
        assert!(chart.lines[0].1.ends_with("H10.0V100.0M99.0 75.0h0H100.0V0.0"), "{}", chart.lines[0].1);
        assert_eq!(marks(&chart.ticks), [(100.0, "-10"), (75.0, "0"), (50.0, "10"), (25.0, "20"), (0.0, "30")]);
    }

    #[test]
    fn dots_are_placed_on_two_round_axes() {
        let dot = |(x, y, series)| Dot::new(x, y, series, String::new());
        let chart = Dots::new([(150.0, 10.0, 0), (0.0, 40.0, 2)].map(dot).into(), &["a", "b", "c"], &COUNT);
        assert_eq!(chart.dots.iter().map(|dot| (dot.x, dot.y)).collect::<Vec<_>>(), [(0.0, 0.0), (100.0, 75.0)]);
        assert_eq!((chart.legend, marks(&chart.captions)[3]), (vec![(0, "a"), (2, "c")], (100.0, "150 s")));
    }

    #[test]
    fn a_dot_under_one_of_another_series_shows_as_a_ring() {
        let dots = [(9.0, 0), (8.8, 2), (9.0, 1), (9.0, 1), (9.0, 2)]
            .map(|(at, series)| Dot::new(at, at, series, String::new()));
        let chart = Dots::new(dots.into(), &["a", "b", "c"], &COUNT);
        assert_eq!(chart.dots.iter().map(|dot| dot.radius).collect::<Vec<_>>(), [11, 8, 8, 5, 5]);
    }

    #[test]
    fn axis_labels_share_a_format_and_are_distinct() {
        let texts = |marks: Vec<Mark>| marks.into_iter().map(|mark| mark.text).collect::<Vec<_>>();
        let over = |seconds: f64, most: f64| {
            let points = [Point { at: 0.0, value: 0.0 }, Point { at: seconds, value: most }];
            Lines::over_days(&[Line::sampled("Spent", &points)], &DOLLARS)
        };
        assert_eq!(texts(over(1.0, 14.0).ticks), ["$0", "$5", "$10", "$15"]);
        assert_eq!(texts(over(1.0, 1.4).ticks), ["$0.00", "$0.50", "$1.00", "$1.50"]);
        let captions = texts(over(36_000.0, 1.0).captions.into_iter().map(|(mark, _)| mark).collect());
        assert_eq!(captions, ["Jan 1, 01:00 UTC", "Jan 1, 05:00 UTC", "Jan 1, 09:00 UTC"]);
    }

    #[test]
    fn nothing_to_draw_still_has_an_axis_and_many_columns_have_few_captions() {
        for empty in [chart(0, &[]), chart(3, &[&[0.0, -1.0]])] {
            assert!(empty.bars.is_empty());
            assert_eq!(marks(&empty.ticks), [(100.0, "0"), (0.0, "1")]);
        }
        assert_eq!(chart(731, &[]).captions.len(), MARKS);
    }
}

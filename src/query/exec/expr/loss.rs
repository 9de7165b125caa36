//! The functions that depend on what the run has lost. `plan/loss.rs` describes each.

use hashbrown::HashMap;

use crate::column::hash_keys;
use crate::column::time::END;
use crate::column::{Cell, Column, Table, Type, float_to_word, word_to_float};
use crate::query::exec::aggregate::sketch_register;
use crate::query::exec::loss_log::{Damage, LossLog};
use crate::query::plan::{LoggedFigure, LossFunction, UnplannedLoss, Widening};

/// A normal variable lies within this many standard deviations of its mean 95% of the time.
const DEVIATIONS_AT_95_PERCENT: f64 = 1.96;

/// A count of keys or of groups is still estimated if this share of the packets survived unplanned loss. Losing 1% of
/// the packets at random loses at most 1% of the keys.
const MIN_SURVIVED_SHARE: f64 = 0.99;

/// Applies `function` to each row of `arguments`, for a batch that was admitted at `share`.
pub fn apply(
    function: LossFunction,
    arguments: &Table,
    loss_log: Option<&LossLog>,
    share: f64,
) -> Column {
    let rows = arguments.rows;
    let columns = &arguments.columns[..];
    match function {
        LossFunction::Weight => Column::repeat(float(1.0 / share), rows),
        LossFunction::WeightBesideKeys(_) if share == 1.0 => Column::repeat(float(1.0), rows),
        LossFunction::WeightBesideKeys(seed) => {
            let weight = |rank: f64| if rank < share { 1.0 } else { 1.0 / share };
            let hashes = hash_keys(seed, rows, columns).into_iter();
            hashes.map(|hash| float(weight(hash.rank()))).collect()
        }
        LossFunction::Rank(seed) => {
            let hashes = hash_keys(seed, rows, columns).into_iter();
            Vec::from_iter(hashes.map(|hash| float_to_word(hash.rank()))).into()
        }
        LossFunction::IsInSample(seed) => {
            if is_all_ones(&columns[0]) {
                return Column::repeat(boolean(true), rows);
            }
            let shares = columns[0].words();
            let hashes = hash_keys(seed, rows, &columns[1..]).into_iter().zip(shares);
            hashes
                .map(|(hash, &share)| boolean(hash.rank() < word_to_float(share)))
                .collect()
        }
        LossFunction::Connection(seed) => {
            let (one_end, other_end) = columns.split_at(columns.len() / 2);
            let ends = hash_keys(seed, rows, one_end)
                .into_iter()
                .zip(hash_keys(seed, rows, other_end));
            let keys = ends.map(|(one, other)| one.in_either_order(other));
            keys.collect::<Vec<i64>>().into()
        }
        LossFunction::SketchRegister => {
            let registers: Vec<i64> = match columns[0].try_words() {
                // A NULL hashes as 0 does.
                Some(words) => words
                    .iter()
                    .map(|&word| sketch_register(Cell::Word(word)))
                    .collect(),
                None => columns[0].cells().map(sketch_register).collect(),
            };
            registers.into()
        }
        LossFunction::Logged(figure, widening) => {
            let figure_of = |span| logged_figure(figure, loss_log, span);
            let varying_log = loss_log.filter(|log| match figure {
                LoggedFigure::Survived | LoggedFigure::IsIntact | LoggedFigure::HasNoDrops => {
                    log.has_unplanned_loss()
                }
                LoggedFigure::LowestShare | LoggedFigure::IsLossless => !log.has_lost_nothing(),
            });
            for_each_span(arguments, widening, varying_log, figure_of)
        }
        LossFunction::Estimate(kind, unplanned) => {
            let [totals, corrections, survived] = columns else {
                unreachable!("an estimate has three arguments")
            };
            if is_all_zeros(corrections) && is_all_ones(survived) {
                return totals.clone();
            }
            let estimate_at = |row| {
                let correction = float_at(corrections, row)?;
                let total = totals.cell(row).word()?;
                estimate(kind, unplanned, total, correction, float_at(survived, row)?)
            };
            (0..rows).map(|row| estimate_at(row).into()).collect()
        }
        LossFunction::Margin(kind) => {
            let [variances, survived, lowest_shares, unseen_values] = columns else {
                unreachable!("a margin has four arguments")
            };
            let margin_at = |row| {
                let mut variance = float_at(variances, row)?;
                let weight = 1.0 / float_at(lowest_shares, row)?;
                if weight > 1.0 {
                    let unseen_value = float_at(unseen_values, row)?;
                    variance = variance.max(weight * (weight - 1.0) * unseen_value * unseen_value);
                }
                margin(kind, variance, float_at(survived, row)?)
            };
            (0..rows).map(|row| margin_at(row).into()).collect()
        }
    }
}

/// `kept()`, whose arguments are the start and the end of a span.
pub fn kept(arguments: &Table, loss_log: Option<&LossLog>) -> Column {
    let share_of = |span| match loss_log {
        Some(loss_log) => loss_log.kept(span).map(float_to_word).into(),
        None => float(1.0),
    };
    let varying_log = loss_log.filter(|log| !log.has_lost_nothing());
    for_each_span(arguments, Widening::default(), varying_log, share_of)
}

/// `covered()`, whose arguments are the start and the end of a span. The whole input covers itself.
pub fn covered(arguments: &Table, loss_log: Option<&LossLog>) -> Column {
    let extent = loss_log.and_then(LossLog::extent);
    let share_at = |row| {
        let start = arguments.columns[0].cell(row).word()?;
        let end = arguments.columns[1].cell(row).word()?;
        if end == END {
            return Some(1.0);
        }
        let extent = extent.as_ref()?;
        let (from, to) = (start.max(*extent.start()), end.min(*extent.end()));
        if from >= to {
            return Some(0.0);
        }
        Some(to.abs_diff(from) as f64 / end.abs_diff(start) as f64)
    };
    (0..arguments.rows)
        .map(|row| share_at(row).map_or(Cell::Null, float))
        .collect()
}

/// Whether a column of doubles holds only 1.
pub fn is_all_ones(column: &Column) -> bool {
    let one = float_to_word(1.0);
    column.words().iter().all(|&word| word == one)
}

fn is_all_zeros(column: &Column) -> bool {
    column.valid().is_none() && column.words().iter().all(|&word| word == 0)
}

/// Gives each row the figure of its span, or NULL if an edge is. With no `varying_log`, all spans have the same figure.
/// Otherwise most rows still share their span with others, once it is widened to the log's panes, so each span is looked
/// up once.
fn for_each_span(
    arguments: &Table,
    widening: Widening,
    varying_log: Option<&LossLog>,
    figure_of: impl Fn(std::ops::Range<i64>) -> Cell<'static>,
) -> Column {
    let (starts, ends) = (&arguments.columns[0], &arguments.columns[1]);
    let has_nulls = starts.valid().is_some() || ends.valid().is_some();
    if !has_nulls && varying_log.is_none() {
        return Column::repeat(figure_of(0..0), arguments.rows);
    }

    let (starts, ends) = (starts.view(), ends.view());
    let mut figures = HashMap::new();
    let mut last = None;
    let mut figure_at = |row| {
        let start = starts.cell(row).word()?.saturating_sub(widening.before_ns);
        let end = ends.cell(row).word()?.saturating_add(widening.after_ns);
        if let Some((edges, figure)) = last
            && edges == (start, end)
        {
            return Some(figure);
        }
        let span = varying_log.map_or(0..0, |log| log.widen_to_panes(start..end));
        let figure = *figures
            .entry(span.clone())
            .or_insert_with(|| figure_of(span));
        last = Some(((start, end), figure));
        Some(figure)
    };
    (0..arguments.rows)
        .map(|row| figure_at(row).unwrap_or(Cell::Null))
        .collect()
}

fn logged_figure(
    figure: LoggedFigure,
    loss_log: Option<&LossLog>,
    span: std::ops::Range<i64>,
) -> Cell<'static> {
    let lowest_share = || loss_log.map_or(1.0, |log| log.lowest_share(span.clone()));
    let survived = || loss_log.map_or(Some(1.0), |log| log.survived(span.clone()));
    let damage = || loss_log.map_or(Damage::None, |log| log.damage(span.clone()));
    match figure {
        LoggedFigure::LowestShare => float(lowest_share()),
        LoggedFigure::Survived => survived().map(float_to_word).into(),
        LoggedFigure::IsLossless if lowest_share() < 1.0 => boolean(false),
        LoggedFigure::IsIntact | LoggedFigure::IsLossless => match damage() {
            Damage::None => boolean(true),
            Damage::Possible => Cell::Null,
            Damage::Late | Damage::Dropped => boolean(false),
        },
        LoggedFigure::HasNoDrops => boolean(damage() != Damage::Dropped),
    }
}

/// `None` where there is no sound estimate.
fn estimate(
    kind: Type,
    unplanned: UnplannedLoss,
    total: i64,
    correction: f64,
    survived: f64,
) -> Option<i64> {
    let divisor = match unplanned {
        UnplannedLoss::Proportional if survived > 0.0 => survived,
        UnplannedLoss::Unknown if survived >= MIN_SURVIVED_SHARE => 1.0,
        _ => return None,
    };
    if correction == 0.0 && divisor == 1.0 {
        return Some(total);
    }
    let total = if kind == Type::Float {
        word_to_float(total)
    } else {
        total as f64
    };
    to_word(kind, (total + correction) / divisor, f64::round)
}

/// Unplanned loss comes in bursts, whose effect has no bound, so it leaves no margin.
fn margin(kind: Type, variance: f64, survived: f64) -> Option<i64> {
    if survived < 1.0 {
        return None;
    }
    to_word(kind, DEVIATIONS_AT_95_PERCENT * variance.sqrt(), f64::ceil)
}

/// A number in the encoding of `kind`; `None` if it does not fit.
fn to_word(kind: Type, value: f64, to_integer: fn(f64) -> f64) -> Option<i64> {
    if kind == Type::Float {
        return value.is_finite().then(|| float_to_word(value));
    }
    (value.abs() < i64::MAX as f64).then(|| to_integer(value) as i64)
}

#[inline(always)]
fn float_at(column: &Column, row: usize) -> Option<f64> {
    column.cell(row).word().map(word_to_float)
}

fn float(value: f64) -> Cell<'static> {
    Cell::Word(float_to_word(value))
}

fn boolean(value: bool) -> Cell<'static> {
    Cell::Word(value.into())
}

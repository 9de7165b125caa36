//! Random queries under random shedding: rows about one key are true, and estimates are unbiased with honest margins.

use std::collections::HashMap;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::random_query::{ABOUT_ONE_KEY, ESTIMATES, WITH_NO_KEY, fill_in};
use super::traffic::{BATCHES, Row, compile, rows, true_rows};
use crate::query::exec::Fate;
use crate::query::plan::{Query, SampledPlan};

const QUERIES_PER_TEMPLATE: usize = 6;
const SHARES: [f64; 4] = [1.0, 0.7, 0.45, 0.25];

/// Shares that hold for a few batches each, so that they rise and fall inside windows.
fn random_shares(rng: &mut Xoshiro256PlusPlus, shares: &[f64]) -> Vec<Fate> {
    let mut fates = Vec::new();
    while fates.len() < BATCHES {
        let share = *shares.choose(rng).unwrap();
        let batches = rng.random_range(1..8);
        fates.extend(std::iter::repeat_n(Fate::Survived { share }, batches));
    }
    fates.truncate(BATCHES);
    fates
}

fn shed_rows(query: &Query, fates: &[Fate], rng: &mut Xoshiro256PlusPlus) -> Vec<Row> {
    let sampled = SampledPlan::new(query, rng.random(), None);
    rows(query, &sampled.plan, fates)
}

/// Both lists are sorted.
fn assert_all_true(given: &[Row], truth: &[Row], sql: &str) {
    let mut unmatched = truth.iter();
    for row in given {
        let is_true = unmatched.any(|true_row| true_row == row);
        assert!(is_true, "{row:?} is not a row of the lossless run of {sql}");
    }
}

#[test]
fn with_no_loss_a_sampled_plan_gives_the_rows_of_top_speed() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for template in [ABOUT_ONE_KEY, WITH_NO_KEY, ESTIMATES].concat() {
        let sql = fill_in(template, &mut rng);
        let query = compile(&sql);
        let fates = random_shares(&mut rng, &[1.0]);
        let given = shed_rows(&query, &fates, &mut rng);
        assert!(!given.is_empty() && given == true_rows(&query), "{sql}");
    }
}

#[test]
fn rows_that_are_sampled_by_key_are_rows_of_the_lossless_run() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for template in ABOUT_ONE_KEY {
        let mut given_count = 0;
        let mut true_count = 0;
        for _ in 0..QUERIES_PER_TEMPLATE {
            let sql = fill_in(template, &mut rng);
            let query = compile(&sql);
            let truth = true_rows(&query);
            for _ in 0..2 {
                let fates = random_shares(&mut rng, &SHARES);
                let given = shed_rows(&query, &fates, &mut rng);
                assert_all_true(&given, &truth, &sql);
                given_count += given.len();
                true_count += truth.len();
            }
        }
        // The keys below the lowest share are always found, and some others never are.
        let found = given_count as f64 / true_count as f64;
        assert!((0.2..0.8).contains(&found), "{found} of {template}");
    }
}

#[test]
fn queries_with_no_key_give_true_rows_until_they_are_sampled() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(6);
    for template in WITH_NO_KEY {
        let sql = fill_in(template, &mut rng);
        let query = compile(&sql);
        let mut fates = random_shares(&mut rng, &SHARES[1..]);
        fates[..BATCHES / 2].fill(Fate::Survived { share: 1.0 });
        let given = shed_rows(&query, &fates, &mut rng);
        assert!(!given.is_empty(), "{sql}");
        assert_all_true(&given, &true_rows(&query), &sql);
    }
}

#[test]
fn complete_groups_and_outer_joins_are_true_after_unplanned_loss() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let templates = [
        "SELECT window_start, {key}, {plain} FROM {windows} WHERE {filter} GROUP BY 1, 2 HAVING complete()",
        "SELECT window_start, window_end, {key}, {plain} FROM SESSION(events, ts, {gap})
         GROUP BY window_start, window_end, {key} HAVING complete()",
        "SELECT a.ts, b.ts FROM (SELECT * FROM events WHERE step = 0) a LEFT JOIN (SELECT * FROM events WHERE step = 1) b
         ON a.flow = b.flow AND b.ts BETWEEN a.ts AND a.ts + {gap}",
    ];
    for template in templates {
        for _ in 0..QUERIES_PER_TEMPLATE {
            let sql = fill_in(template, &mut rng);
            let query = compile(&sql);
            let mut fates = random_shares(&mut rng, &SHARES);
            fates[rng.random_range(0..BATCHES)] = Fate::Lost;
            let given = shed_rows(&query, &fates, &mut rng);
            assert!(!given.is_empty(), "{sql}");
            assert_all_true(&given, &true_rows(&query), &sql);
        }
    }
}

/// Each row's estimate and margin, by its window and group.
fn estimates(rows: &[Row]) -> HashMap<&[String], (f64, f64)> {
    let number = |text: &String| text.parse::<f64>().expect("an estimate is not NULL");
    let entries = rows
        .iter()
        .map(|row| (&row[..2], (number(&row[2]), number(&row[3]))));
    entries.collect()
}

#[test]
fn estimates_are_unbiased_and_their_margins_cover_the_truth() {
    const RUNS_PER_QUERY: usize = 12;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(4);
    for template in ESTIMATES {
        // For each run, the relative error of the sum of its estimates. A missing row counts as 0.
        let mut errors = Vec::new();
        let mut covered_count = 0;
        let mut row_count = 0;
        for _ in 0..QUERIES_PER_TEMPLATE {
            let query = compile(&fill_in(template, &mut rng));
            let truth = true_rows(&query);
            let truth = estimates(&truth);
            let true_sum: f64 = truth.values().map(|(value, _)| value).sum();
            for _ in 0..RUNS_PER_QUERY {
                let fates = random_shares(&mut rng, &SHARES[1..]);
                let given = shed_rows(&query, &fates, &mut rng);
                let given = estimates(&given);
                let given_sum: f64 = given.values().map(|(value, _)| value).sum();
                errors.push(given_sum / true_sum - 1.0);
                for (key, (true_value, _)) in &truth {
                    let (value, margin) = given.get(key).copied().unwrap_or_default();
                    covered_count += usize::from((value - true_value).abs() <= margin);
                    row_count += 1;
                }
            }
        }

        let runs = errors.len() as f64;
        let bias = errors.iter().sum::<f64>() / runs;
        let variance = errors.iter().map(|e| (e - bias).powi(2)).sum::<f64>() / (runs - 1.0);
        let standard_error = (variance / runs).sqrt();
        assert!(
            bias.abs() < 3.0 * standard_error && standard_error < 0.02,
            "a bias of {bias}, with a standard error of {standard_error}, in {template}"
        );
        let coverage = covered_count as f64 / row_count as f64;
        assert!(
            (0.90..=0.99).contains(&coverage),
            "{coverage} covered in {template}"
        );
    }
}

#[test]
fn a_distinct_count_is_estimated_in_a_window_of_many_groups() {
    let query = compile(
        "SELECT window_start, host, estimate(count(DISTINCT peer)), margin(count(DISTINCT peer))
         FROM TUMBLE(events, ts, INTERVAL '8' SECOND) GROUP BY 1, 2",
    );
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(7);
    let given = shed_rows(&query, &[Fate::Survived { share: 0.7 }; BATCHES], &mut rng);
    let total = |rows: &[Row]| -> f64 { estimates(rows).values().map(|(value, _)| value).sum() };
    let error = total(&given) / total(&true_rows(&query)) - 1.0;
    assert!(given.len() > 190 && error.abs() < 0.06, "{error}");
}

#[test]
fn unplanned_loss_scales_a_count_and_voids_its_margin_and_a_distinct_count() {
    let query = compile(
        "SELECT estimate(count(*)), round(count(*) / kept()), margin(count(*)), estimate(count(DISTINCT flow)), complete()
         FROM events",
    );
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut fates = random_shares(&mut rng, &[1.0]);
    fates[3..6].fill(Fate::Lost);
    let packets = &true_rows(&query)[0][0];
    let given = shed_rows(&query, &fates, &mut rng);
    assert_eq!(given[0][0], *packets);
    assert_eq!(given[0][1].parse::<f64>(), packets.parse());
    assert_eq!(given[0][2..], ["", "", "false"]);
}

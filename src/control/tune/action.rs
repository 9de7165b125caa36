//! The 81 actions: down, keep or up for each of the four knobs.

use crate::control::qos::{Bounds, Knob, Settings};

pub const ACTIONS: usize = 81;
pub const DOWN: usize = 0;
pub const KEEP: usize = 1;
pub const UP: usize = 2;

/// An action's move of each knob, which are its digits in base three.
pub fn moves(action: usize) -> [usize; 4] {
    [27, 9, 3, 1].map(|place| action / place % 3)
}

/// One step of a knob, as `pursuit` takes it: the quantum doubles, the buffer grows by √2, and the others by one.
pub fn step(settings: Settings, knob: Knob, direction: usize, range: &Bounds) -> Settings {
    let factor = [2.0, std::f64::consts::SQRT_2, 1.0, 1.0][knob as usize];
    range.clamp(settings.with(knob, scaled(settings[knob], factor, direction)))
}

/// A value times or over `factor`, and at least one away from where it was.
pub fn scaled(value: u64, factor: f64, direction: usize) -> u64 {
    match direction {
        DOWN => ((value as f64 / factor).round() as u64).min(value.saturating_sub(1)),
        UP => ((value as f64 * factor).round() as u64).max(value + 1),
        _ => value,
    }
}

/// Which knobs moved which way, in a few words.
pub fn changes(before: Settings, after: Settings) -> String {
    let moved = Knob::ALL
        .into_iter()
        .filter(|&knob| before[knob] != after[knob]);
    let words = Vec::from_iter(moved.map(|knob| {
        format!(
            "{} {}",
            knob.name(),
            if after[knob] > before[knob] {
                "up"
            } else {
                "down"
            }
        )
    }));
    if words.is_empty() {
        "no change".into()
    } else {
        words.join(", ")
    }
}

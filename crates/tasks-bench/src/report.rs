//! The figures, as Markdown.

use std::{fmt::Write, thread};

use anyhow::Result;

use crate::subjects::NAMES;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Spawns,
    Cats,
    Than(&'static str),
    MiB,
    KiB,
    Percent,
}

/// One measure. Lower is better.
#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) measure: String,
    pub(crate) unit: Unit,
    goal: f64,
    /// In the order of [`NAMES`].
    pub(crate) figures: Vec<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) compared: Vec<Row>,
    alone: Vec<Row>,
    baselines: Vec<String>,
}

impl Report {
    pub(crate) fn compare(&mut self, measure: &str, unit: Unit, goal: f64, figures: Vec<f64>) {
        self.compared.push(Row { measure: measure.into(), unit, goal, figures });
    }

    pub(crate) fn goal(&mut self, measure: impl Into<String>, unit: Unit, goal: f64, figure: f64) {
        self.alone.push(Row { measure: measure.into(), unit, goal, figures: vec![figure] });
    }

    pub(crate) fn baseline(&mut self, what: &str, seconds: f64) {
        self.baselines.push(format!(" {what} took {:.2} ms.", seconds * 1000.0));
    }

    pub(crate) fn markdown(&self) -> Result<String> {
        let mut text = String::new();
        for rows in [&self.compared, &self.alone] {
            let Some(columns) = rows.first().map(|row| row.figures.len()) else { continue };
            writeln!(text, "| Measure | Unit | Goal | {} |", NAMES[..columns].join(" | "))?;
            writeln!(text, "|---|---|--:|{}", "--:|".repeat(columns))?;
            for Row { measure, unit, goal, figures } in rows {
                let mut cells: Vec<_> = figures.iter().copied().map(number).collect();
                cells[0] = format!(
                    "**{}**{}",
                    cells[0],
                    if figures[0] <= *goal { "" } else { " (missed)" }
                );
                writeln!(text, "| {measure} | {} | {goal} | {} |", unit.name(), cells.join(" | "))?;
            }
            writeln!(text)?;
        }
        let (cores, platform) = (thread::available_parallelism()?, tasks_os::machine::platform());
        writeln!(text, "Measured on {cores} cores of {platform}.{}", self.baselines.concat())?;
        Ok(text)
    }
}

impl Unit {
    pub(crate) fn name(self) -> String {
        match self {
            Self::Spawns => "× a bare spawn".into(),
            Self::Cats => "× `cat`".into(),
            Self::Than(other) => format!("× {other}"),
            Self::MiB => "MiB".into(),
            Self::KiB => "KiB".into(),
            Self::Percent => "% of a core".into(),
        }
    }
}

/// About three significant digits.
pub(crate) fn number(figure: f64) -> String {
    let decimals = [100.0, 10.0].into_iter().filter(|&limit| figure < limit).count();
    format!("{figure:.decimals$}")
}

//! The measures that are also taken of the peers. Each sample is divided by a baseline taken
//! right beside it, so that changes in the machine's load cancel out.

use std::{fs, io::Write, thread::sleep, time::Duration};

use anyhow::Result;

use crate::{
    lab::{Lab, median, quantile, seconds, until},
    process::{mebibytes, usage},
    report::{Report, Unit},
    subjects::{self, NAMES, Subject},
};

pub(crate) const PLAIN: &str =
    "compiling a unit of the build compiling a unit of the build compiling a unit of the build ";
const COLOURED: &str = "\x1b[1m\x1b[32m   Compiling\x1b[0m a unit of the build, and \x1b[36manother\x1b[0m unit of the same build ";

/// One figure for each installed subject. The peers are slow, so they get fewer rounds.
fn each(lab: &Lab, measure: impl Fn(&mut dyn Subject, usize) -> Result<f64>) -> Result<Vec<f64>> {
    let mut figures = Vec::new();
    for column in 0..NAMES.len() {
        if let Some(mut subject) = subjects::start(lab, column)? {
            figures.push(measure(&mut *subject, if column == 0 { 400 } else { 25 })?);
        }
    }
    Ok(figures)
}

pub(crate) fn spawn(lab: &Lab, report: &mut Report) -> Result<()> {
    report.baseline("A bare spawn", median(200, |_| lab.bare("true"))?);
    let figures = each(lab, |subject, rounds| {
        median(rounds, |_| Ok(seconds(|| subject.run("true"))? / lab.bare("true")?))
    })?;
    report.compare("`true`, from call to result", Unit::Spawns, 1.5, figures);
    Ok(())
}

pub(crate) fn line(lab: &Lab, report: &mut Report) -> Result<()> {
    let figures = each(lab, |subject, rounds| {
        let fifo = lab.fifo("feed")?;
        subject.follow(&fifo)?;
        let mut feed = fs::File::options().write(true).open(fifo)?;
        let mut jitter = fastrand::Rng::with_seed(1);
        median(rounds.min(150), |round| {
            let line = format!("mark {round};");
            subject.expect(&line)?;
            // At a random moment, so that a subject that polls is neither lucky nor unlucky.
            sleep(Duration::from_millis(jitter.u64(20..70)));
            let delay = seconds(|| {
                feed.write_all(format!("{line}\n").as_bytes())?;
                subject.receive(&line)
            })?;
            Ok(delay / lab.bare("true")?)
        })
    })?;
    report.compare("A printed line to the waiting client", Unit::Spawns, 0.25, figures);
    Ok(())
}

pub(crate) fn flood(lab: &Lab, report: &mut Report) -> Result<()> {
    let columns = 0..if lab.peers.is_some() { NAMES.len() } else { 1 };
    let floods = columns.map(|column| gibibyte(lab, column, PLAIN)).collect::<Result<Vec<_>>>()?;
    let each = |figure: fn(&Floods) -> f64| floods.iter().map(figure).collect();
    report.compare("1 GiB of output", Unit::Cats, 1.25, each(|it| it.median));
    report.compare("Peak memory meanwhile", Unit::MiB, 24.0, each(|it| it.peak_mebibytes));
    report.goal("1 GiB of output, the slowest round", Unit::Cats, 1.25, floods[0].slowest);
    report.goal("1 GiB of coloured output", Unit::Cats, 2.5, gibibyte(lab, 0, COLOURED)?.median);
    Ok(())
}

/// Some rounds of a flood. Their times are against `| cat > file`.
struct Floods {
    median: f64,
    slowest: f64,
    peak_mebibytes: f64,
}

fn gibibyte(lab: &Lab, column: usize, line: &str) -> Result<Floods> {
    let flood = format!("yes '{line}' | head -c 1G");
    let (mut slowest, mut peak_mebibytes) = (0.0_f64, 0.0_f64);
    // Single rounds differ twofold, which matters only for those that come close to `cat`.
    let rounds = if matches!(NAMES[column], "tasks" | "pueue") { 21 } else { 1 };
    let median = median(rounds, |_| {
        // A fresh folder for each side, so that neither pays for writing the other's file to disk.
        let fresh = || Lab::new(lab.binary.clone(), lab.peers.clone());
        let baseline = fresh()?.bare(&format!("{flood} | cat >baseline"))?;
        let lab = fresh()?;
        let Some(mut subject) = subjects::start(&lab, column)? else { return Ok(f64::NAN) };
        let time = seconds(|| {
            subject.flood(&format!("{flood}; : >done"))?;
            until("the flood's end", || lab.dir().join("done").exists())
        })?;
        peak_mebibytes = peak_mebibytes.max(mebibytes(usage(subject.pid())?.peak_bytes));
        slowest = slowest.max(time / baseline);
        Ok(time / baseline)
    })?;
    Ok(Floods { median, slowest, peak_mebibytes })
}

pub(crate) fn start(lab: &Lab, report: &mut Report) -> Result<()> {
    let (mut ratios, mut sizes) = (Vec::new(), Vec::new());
    for column in 0..if lab.peers.is_some() { NAMES.len() } else { 1 } {
        let mut memory = Vec::new();
        ratios.push(median(if column == 0 { 31 } else { 5 }, |_| {
            let mut subject = None;
            let time = seconds(|| subjects::start(lab, column).map(|started| subject = started))?;
            sleep(Duration::from_millis(50));
            if let Some(subject) = subject {
                memory.push(mebibytes(usage(subject.pid())?.private_bytes));
            }
            Ok(time / median(3, |_| lab.bare("true"))?)
        })?);
        sizes.push(quantile(memory, 0.5));
    }
    report.compare("Cold start", Unit::Spawns, 4.0, ratios);
    report.compare("Idle private memory", Unit::MiB, 3.0, sizes);
    Ok(())
}

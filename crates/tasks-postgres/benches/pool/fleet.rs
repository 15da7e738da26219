//! Tasks that do nothing, through one front end and some workers, each a process of its own.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Lines, PipeReader, PipeWriter, Write},
    path::Path,
    process::{Child, Command, Stdio},
    time::Instant,
};

use tasks_core::BoxError;

use crate::{
    cluster::{Cluster, sql},
    median,
};

const SIZES: [usize; 3] = [2, 20, 100];
/// A larger fleet of graphile-worker would take a quarter of an hour on two cores.
const LARGEST_OF_PEER: usize = 20;
const OWNERS: usize = 32;
const EACH: usize = 100;
const ROUNDS: usize = 3;

type Result<T> = std::result::Result<T, BoxError>;

#[derive(Clone, Copy)]
enum Subject<'a> {
    Tasks,
    /// With the folder in which it is installed.
    Graphile {
        folder: &'a Path,
        batched: bool,
    },
}

impl Subject<'_> {
    fn command(self, role: &str, url: &str) -> Result<Command> {
        let Self::Graphile { folder, batched } = self else {
            let mut command = Command::new(env::current_exe()?);
            command.args([role, url]);
            return Ok(command);
        };
        let mut command = Command::new(folder.join("conda/bin/node"));
        command.arg(folder.join("graphile.mts")).args([role, url]);
        command.args(batched.then_some("batched"));
        Ok(command)
    }

    fn count_unfinished(self) -> &'static str {
        match self {
            Self::Tasks => "SELECT count(*) FROM tasks.records WHERE live",
            Self::Graphile { .. } => "SELECT count(*) FROM graphile_worker.jobs",
        }
    }
}

pub(crate) fn measure(cluster: &Cluster, peer: Option<&Path>) -> Result<()> {
    let mut subjects = vec![Subject::Tasks];
    if let Some(folder) = peer {
        // Node looks for a package above the file that imports it.
        fs::write(folder.join("graphile.mts"), include_str!("graphile.mts"))?;
        subjects.extend([false, true].map(|batched| Subject::Graphile { folder, batched }));
    }
    let names = ["tasks", "graphile-worker", "graphile-worker, batching"];
    println!("| Measure | Processes | {} |", names[..subjects.len()].join(" | "));
    println!("|---|--:|{}", "--:|".repeat(subjects.len()));
    let mut rows = [const { Vec::new() }; 4];
    for size in SIZES {
        let mut cells = [const { Vec::new() }; 4];
        for &subject in &subjects {
            let figures = match subject {
                Subject::Graphile { .. } if size > LARGEST_OF_PEER => Default::default(),
                _ => Fleet::start(subject, cluster.database(), size)?.figures()?,
            };
            eprintln!("{size} processes: {figures:?}");
            cells.iter_mut().zip(figures).for_each(|(row, figure)| row.push(figure));
        }
        rows.iter_mut().zip(cells).for_each(|(row, cells)| row.push((size, cells.join(" | "))));
    }
    let measures = [
        "Tasks a second",
        "The same, each notice claimed and committed",
        "Commits for each of those",
        "From adding one to its start, ms",
    ];
    for (measure, lines) in measures.iter().zip(rows) {
        lines.iter().for_each(|(size, cells)| println!("| {measure} | {size} | {cells} |"));
    }
    Ok(())
}

struct Fleet<'a> {
    subject: Subject<'a>,
    url: String,
    /// The front end comes first.
    members: Vec<Child>,
    /// What all of them print.
    lines: Lines<BufReader<PipeReader>>,
}

impl<'a> Fleet<'a> {
    fn start(subject: Subject<'a>, url: String, size: usize) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let lines = BufReader::new(reader).lines();
        let mut fleet = Self { subject, url, members: Vec::new(), lines };
        fleet.join("add", &writer)?;
        for _ in 1..size {
            fleet.join("work", &writer)?;
        }
        Ok(fleet)
    }

    fn join(&mut self, role: &str, stdout: &PipeWriter) -> Result<()> {
        let mut command = self.subject.command(role, &self.url)?;
        command.env_clear().stdin(Stdio::piped()).stdout(stdout.try_clone()?);
        self.members.push(command.spawn()?);
        match self.lines.next().transpose()? {
            Some(line) if line == "ready" => Ok(()),
            line => Err(format!("a process began with {line:?}").into()),
        }
    }

    fn figures(mut self) -> Result<[String; 4]> {
        // Opens the connections, and lets Node compile its code.
        self.rate(false)?;
        let rate = median((0..ROUNDS).map(|_| self.rate(false)).collect::<Result<_>>()?);
        let delay = median(self.round(1, 200, 20, false)?) / 1000.0;
        let [mut told, mut commits] = ["".to_owned(), "".to_owned()];
        if let Subject::Tasks = self.subject {
            sql(&self.url, "DELETE FROM tasks.commits");
            let rate = median((0..ROUNDS).map(|_| self.rate(true)).collect::<Result<_>>()?);
            let count: f64 = sql(&self.url, "SELECT count(*) FROM tasks.commits").parse()?;
            told = format!("{rate:.0}");
            commits = format!("{:.2}", count / (ROUNDS * OWNERS * EACH) as f64);
        }
        Ok([format!("{rate:.0}"), told, commits, format!("{delay:.1}")])
    }

    /// Tasks a second, from adding the first until the database has the end of the last.
    fn rate(&mut self, claims: bool) -> Result<f64> {
        let began = Instant::now();
        let count = self.round(OWNERS, EACH, 0, claims)?.len();
        Ok(count as f64 / began.elapsed().as_secs_f64())
    }

    /// Gives each task's microseconds from being added to its start.
    fn round(&mut self, owners: usize, each: usize, pause: u64, claims: bool) -> Result<Vec<f64>> {
        let orders = self.members[0].stdin.as_mut().ok_or("the front end has no stdin")?;
        writeln!(orders, "{owners} {each} {pause} {}", u8::from(claims))?;
        let mut delays = Vec::new();
        for line in self.lines.by_ref().take(owners * each + 1) {
            match line?.as_str() {
                "added" => {}
                delay => delays.push(delay.parse()?),
            }
        }
        if delays.len() != owners * each {
            return Err("the fleet has exited".into());
        }
        while sql(&self.url, self.subject.count_unfinished()) != "0" {}
        Ok(delays)
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        self.members.iter_mut().for_each(|member| drop(member.stdin.take()));
        self.members.iter_mut().for_each(|member| drop(member.wait()));
    }
}

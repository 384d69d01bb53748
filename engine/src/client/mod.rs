//! A UCI client: drives an outside engine, and names what went wrong when it misbehaves.

mod fault;
mod options;
mod process;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use shakmaty::{Chess, Move, Position};

use crate::rules;
pub use fault::Fault;
pub use options::{EngineOption, OptionKind, setoption};
use process::{Process, Trouble};
use reply::Reports;
pub use reply::{Reply, ReportedLine, ReportedScore, Summary};
pub use request::GoLimits;

/// A running engine. It is killed when this is dropped.
pub struct Engine {
    process: Process,
    name: String,
    options: Vec<EngineOption>,
    /// How long anything but a search may take.
    patience: Duration,
    /// Options were set, and the engine has not yet said that it is ready again.
    awaits_ready: bool,
    reports: Reports,
}

impl Engine {
    /// Starts `command` and reads its `uci` reply. `timeout` also bounds each later `isready`.
    pub fn start(command: &[String], timeout: Duration) -> Result<Engine, Fault> {
        let name = command.join(" ");
        let process = Process::start(command).map_err(|error| {
            Fault::Launch(format!(
                "`{name}` cannot be started: {error}. Check the engine's path."
            ))
        })?;
        let mut engine = Engine {
            process,
            name,
            options: Vec::new(),
            patience: timeout,
            awaits_ready: false,
            reports: Reports::default(),
        };
        let mut id = None;
        let greeted = engine.process.exchange("uci\n", timeout, |line| {
            if let Some(name) = line.strip_prefix("id name ") {
                id = Some(name.trim().to_owned());
            }
            engine.options.extend(EngineOption::parse(line));
            (line == "uciok").then_some(())
        });
        if let Err(trouble) = greeted {
            let fault = engine.give_up(trouble, "`uci`", timeout);
            return Err(Fault::Launch(format!("{fault} Is it a UCI engine?")));
        }
        engine.name = id.unwrap_or(engine.name);
        Ok(engine)
    }

    /// Once `flag` is set, any wait ends promptly with [`Fault::Interrupted`].
    pub fn stop_on(&mut self, flag: Arc<AtomicBool>) {
        self.process.stop = flag;
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn options(&self) -> &[EngineOption] {
        &self.options
    }

    pub fn option(&self, name: &str) -> Option<&EngineOption> {
        options::find(&self.options, name)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Fault> {
        let command = setoption(&self.name, &self.options, name, value)?;
        self.awaits_ready = true;
        self.process
            .send(&command, self.patience)
            .map_err(|trouble| self.give_up(trouble, "`setoption`", self.patience))
    }

    /// Makes the engine forget what it has searched, and waits until it has.
    pub fn new_game(&mut self) -> Result<(), Fault> {
        self.synchronize("ucinewgame\nisready\n")
    }

    /// Searches the position that `moves`, which must be legal, lead to from `start`.
    pub fn go(
        &mut self,
        start: &Chess,
        moves: &[Move],
        limits: &GoLimits,
        timeout: Duration,
    ) -> Result<Reply, Fault> {
        if self.awaits_ready {
            self.synchronize("isready\n")?;
        }
        let request = request::search(start, moves, limits);
        let mut position = start.clone();
        moves.iter().for_each(|&m| position.play_unchecked(m));

        self.reports.begin(limits.nodes);
        let asked = Instant::now();
        let answer = self
            .process
            .exchange(&request, timeout, |line| self.reports.read(line))
            .map_err(|trouble| self.give_up(trouble, "`go`", timeout))?;
        let elapsed = asked.elapsed();

        let best = rules::parse_move(&position, &answer).map_err(|_| {
            Fault::IllegalMove(format!(
                "{} played {answer:?}, which is not legal in {}.",
                self.name,
                rules::fen(&position)
            ))
        })?;
        let lines = self.reports.lines(&position);
        Ok(Reply {
            best,
            lines,
            summary: self.reports.summary,
            elapsed,
        })
    }

    fn synchronize(&mut self, request: &str) -> Result<(), Fault> {
        self.awaits_ready = false;
        let ready = |line: &str| (line == "readyok").then_some(());
        self.process
            .exchange(request, self.patience, ready)
            .map_err(|trouble| self.give_up(trouble, "`isready`", self.patience))
    }

    /// Ends the process, so that a late answer can never be taken for the next one.
    fn give_up(&mut self, trouble: Trouble, asked: &str, timeout: Duration) -> Fault {
        let name = &self.name;
        let fault = match trouble {
            Trouble::Interrupted => Fault::Interrupted,
            Trouble::Late => Fault::Hung(format!(
                "{name} did not answer {asked} within {:.1} s.",
                timeout.as_secs_f64()
            )),
            Trouble::Gone => Fault::Crashed(format!(
                "{name} ended without answering {asked} ({}).",
                self.process.exit_report()
            )),
        };
        self.process.kill();
        fault
    }
}

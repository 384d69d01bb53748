//! What an engine says while it searches.

use std::str::FromStr;
use std::time::Duration;

use shakmaty::{Chess, Move};

use crate::rules::parse_move;

/// No position has more legal moves, so no search has more lines.
const MOST_LINES: usize = 256;

#[derive(Debug, Clone)]
pub struct Reply {
    pub best: Move,
    /// The last report of each MultiPV line, in the engine's order. An engine need give none.
    pub lines: Vec<ReportedLine>,
    pub summary: Summary,
    pub elapsed: Duration,
}

/// The last score, depth and nodes that the engine reported, with or without a line.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    pub score: Option<ReportedScore>,
    pub depth: u32,
    pub nodes: u64,
}

impl Summary {
    /// Takes the words after `info`. Of a line other than the best, only the nodes count.
    fn read<'a>(&mut self, mut words: impl Iterator<Item = &'a str>) {
        let (mut read, mut rank) = (*self, 1);
        while let Some(key) = words.next().filter(|key| !["pv", "string"].contains(key)) {
            match key {
                "multipv" => rank = number(&mut words).unwrap_or(0),
                "depth" => read.depth = number(&mut words).unwrap_or(read.depth),
                "nodes" => read.nodes = number(&mut words).unwrap_or(read.nodes),
                "cp" => read.score = number(&mut words).map(ReportedScore::Cp),
                "mate" => read.score = number(&mut words).map(ReportedScore::Mate),
                _ => {}
            }
        }
        self.nodes = read.nodes;
        if rank == 1 {
            *self = read;
        }
    }
}

fn number<'a, T: FromStr>(words: &mut impl Iterator<Item = &'a str>) -> Option<T> {
    words.next()?.parse().ok()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReportedLine {
    pub first: Move,
    pub score: ReportedScore,
    pub depth: u32,
    pub nodes: u64,
}

/// For the side to move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReportedScore {
    Cp(i32),
    /// In moves; negative when the mover is mated.
    Mate(i32),
}

#[derive(Default)]
pub(super) struct Reports {
    /// The latest `info` text of each line. Most are overwritten, so moves are parsed at the end.
    latest: Vec<String>,
    pub summary: Summary,
}

impl Reports {
    pub fn clear(&mut self) {
        self.latest.iter_mut().for_each(String::clear);
        self.summary = Summary::default();
    }

    /// Takes one line of output. Gives the move's text once the search is over.
    pub fn read(&mut self, text: &str) -> Option<String> {
        let mut words = text.split_ascii_whitespace();
        match words.next()? {
            "bestmove" => return Some(words.next().unwrap_or_default().to_owned()),
            "info" => self.summary.read(words.clone()),
            _ => return None,
        }
        if !text.contains(" pv ") {
            return None;
        }
        let rank = match words.find(|word| ["multipv", "string"].contains(word)) {
            Some("string") => return None,
            Some(_) => words.next()?.parse().ok()?,
            None => 1,
        };
        if (1..=MOST_LINES).contains(&rank) {
            self.latest
                .resize(self.latest.len().max(rank), String::new());
            text.clone_into(&mut self.latest[rank - 1]);
        }
        None
    }

    pub fn lines(&self, position: &Chess) -> Vec<ReportedLine> {
        let reports = self.latest.iter();
        reports.filter_map(|text| line(text, position)).collect()
    }
}

fn line(text: &str, position: &Chess) -> Option<ReportedLine> {
    let (mut score, mut depth, mut nodes) = (None, 0, 0);
    let mut words = text.split_ascii_whitespace();
    loop {
        match words.next()? {
            "depth" => depth = words.next()?.parse().ok()?,
            "nodes" => nodes = words.next()?.parse().ok()?,
            "cp" => score = Some(ReportedScore::Cp(words.next()?.parse().ok()?)),
            "mate" => score = Some(ReportedScore::Mate(words.next()?.parse().ok()?)),
            "pv" => {
                return Some(ReportedLine {
                    first: parse_move(position, words.next()?).ok()?,
                    score: score?,
                    depth,
                    nodes,
                });
            }
            _ => {}
        }
    }
}

//! What an engine says while it searches.

use std::str::FromStr;
use std::time::Duration;

use shakmaty::uci::UciMove;
use shakmaty::{Chess, Move};

/// No position has more legal moves, so no search has more lines.
const MOST_LINES: usize = 256;

#[derive(Debug, Clone)]
pub struct Reply {
    pub best: Move,
    /// The lines of the last iteration that was completed, in the engine's order. There may be none.
    pub lines: Vec<ReportedLine>,
    pub summary: Summary,
    pub elapsed: Duration,
}

/// The last exact score, depth and nodes that the engine reported, with or without a line.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    pub score: Option<ReportedScore>,
    pub depth: u32,
    pub nodes: u64,
}

/// One line of `info`, as far as it is understood.
#[derive(Default)]
struct Info {
    rank: Option<usize>,
    depth: Option<u32>,
    nodes: Option<u64>,
    score: Option<ReportedScore>,
    is_bound: bool,
    first: Option<UciMove>,
}

impl Info {
    /// Takes the words after `info`.
    fn read<'a>(mut words: impl Iterator<Item = &'a str>) -> Self {
        let mut info = Info::default();
        while let Some(key) = words.next() {
            match key {
                "multipv" => info.rank = parsed(&mut words).or(Some(0)),
                "depth" => info.depth = parsed(&mut words),
                "nodes" => info.nodes = parsed(&mut words),
                "cp" => info.score = parsed(&mut words).map(ReportedScore::Cp),
                "mate" => info.score = parsed(&mut words).map(ReportedScore::Mate),
                "lowerbound" | "upperbound" => info.is_bound = true,
                "pv" => {
                    info.first = parsed(&mut words);
                    break;
                }
                "string" => break,
                _ => {}
            }
        }
        info
    }
}

fn parsed<'a, T: FromStr>(words: &mut impl Iterator<Item = &'a str>) -> Option<T> {
    words.next()?.parse().ok()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReportedLine {
    pub first: Move,
    pub score: ReportedScore,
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
    pub summary: Summary,
    /// What is reported from so many nodes on comes from a search that was cut off.
    most_nodes: Option<u64>,
    /// The lines that are being reported, in the order of their ranks.
    arriving: Vec<Info>,
    complete: Vec<Info>,
}

impl Reports {
    pub fn begin(&mut self, most_nodes: Option<u64>) {
        (self.summary, self.most_nodes) = (Summary::default(), most_nodes);
        self.arriving.clear();
        self.complete.clear();
    }

    /// Takes one line of output. Gives the move's text once the search is over.
    pub fn read(&mut self, text: &str) -> Option<String> {
        let mut words = text.split_ascii_whitespace();
        match words.next()? {
            "info" => self.take(Info::read(words)),
            "bestmove" => {
                self.end_iteration();
                return Some(words.next().unwrap_or_default().to_owned());
            }
            _ => {}
        }
        None
    }

    pub fn lines(&self, position: &Chess) -> Vec<ReportedLine> {
        let line = |info: &Info| {
            let (first, score) = (info.first?.to_move(position).ok()?, info.score?);
            Some(ReportedLine { first, score })
        };
        self.complete.iter().filter_map(line).collect()
    }

    fn take(&mut self, info: Info) {
        let (rank, summary) = (info.rank.unwrap_or(1), &mut self.summary);
        summary.nodes = info.nodes.unwrap_or(summary.nodes);
        if rank == 1 {
            summary.depth = info.depth.unwrap_or(summary.depth);
            summary.score = info.score.filter(|_| !info.is_bound).or(summary.score);
        }
        if info.first.is_none() || info.score.is_none() {
            return;
        }
        if rank == 1 {
            self.end_iteration();
        }
        if rank == self.arriving.len() + 1 && rank <= MOST_LINES {
            self.arriving.push(info);
        }
    }

    /// Stockfish ends a search that is cut off with a report of bounds, and of scores from two
    /// depths. It may give them all one depth, so only its nodes are sure to tell.
    fn end_iteration(&mut self) {
        let is_sound = |info: &Info| {
            let is_cut_off = self.most_nodes.is_some() && info.nodes >= self.most_nodes;
            info.depth == self.arriving[0].depth && !info.is_bound && !is_cut_off
        };
        if self.arriving.len() >= self.complete.len() && self.arriving.iter().all(is_sound) {
            std::mem::swap(&mut self.arriving, &mut self.complete);
        }
        self.arriving.clear();
    }
}

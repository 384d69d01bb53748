//! What an engine says while it searches.

use std::time::Duration;

use shakmaty::{Chess, Move};

use crate::rules::parse_move;

/// No position has more legal moves, so no search has more lines.
const MOST_LINES: usize = 256;

#[derive(Debug, Clone)]
pub struct Reply {
    pub best: Move,
    /// The last report of each MultiPV line, in the engine's order. An engine need give none.
    pub lines: Vec<Line>,
    pub elapsed: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    pub first: Move,
    pub score: Score,
    pub depth: u32,
    pub nodes: u64,
}

/// For the side to move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Score {
    Cp(i32),
    /// In moves; negative when the mover is mated.
    Mate(i32),
}

/// The latest `info` text of each line. Most are overwritten, so parsing waits for the end.
#[derive(Default)]
pub(super) struct Reports(Vec<String>);

impl Reports {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(String::clear);
    }

    /// Takes one line of output. Gives the move's text once the search is over.
    pub fn read(&mut self, text: &str) -> Option<String> {
        let mut words = text.split_ascii_whitespace();
        match words.next()? {
            "bestmove" => return Some(words.next().unwrap_or_default().to_owned()),
            "info" if text.contains(" pv ") => {}
            _ => return None,
        }
        let rank = match words.find(|word| ["multipv", "string"].contains(word)) {
            Some("string") => return None,
            Some(_) => words.next()?.parse().ok()?,
            None => 1,
        };
        if (1..=MOST_LINES).contains(&rank) {
            self.0.resize(self.0.len().max(rank), String::new());
            text.clone_into(&mut self.0[rank - 1]);
        }
        None
    }

    pub fn lines(&self, position: &Chess) -> Vec<Line> {
        let reports = self.0.iter();
        reports.filter_map(|text| line(text, position)).collect()
    }
}

fn line(text: &str, position: &Chess) -> Option<Line> {
    let (mut score, mut depth, mut nodes) = (None, 0, 0);
    let mut words = text.split_ascii_whitespace();
    loop {
        match words.next()? {
            "depth" => depth = words.next()?.parse().ok()?,
            "nodes" => nodes = words.next()?.parse().ok()?,
            "cp" => score = Some(Score::Cp(words.next()?.parse().ok()?)),
            "mate" => score = Some(Score::Mate(words.next()?.parse().ok()?)),
            "pv" => {
                return Some(Line {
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

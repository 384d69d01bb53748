//! Our own search as the source of labels.
//!
//! The trainer uses a line's score in three ways: the scores' softmax is the policy's target, the
//! best is the position's value, and each is the value of the position after its move. Visit counts
//! would suit only the first. So a score here is the search's value for that move, as a teacher's
//! is, and visits only decide which moves are listed.

use std::cmp::Reverse;

use shakmaty::{Chess, Move};

use crate::client;
use crate::data::record::{Record, centipawns};
use crate::eval::ln;
use crate::search::{Line, Score, Search};

/// The value after one visit is the network's own, from which it has nothing to learn.
const LEAST_VISITS: u32 = 2;
/// Keeps the logit of a value of 1 finite. Only a proof counts for more.
const SUREST_VALUE: f32 = 0.999;

/// How a search's findings are written down.
#[derive(Clone, Copy, Debug)]
pub struct Scoring {
    /// The most moves to list.
    pub lines: usize,
    /// The centipawns that training takes for one logit of winning.
    pub scale: f32,
}

impl Scoring {
    /// What a finished `search` of `position` found. `None` if there was no move to search.
    pub fn record(&self, position: &Chess, search: &Search) -> Option<Record> {
        let lines = self.scored(&search.lines(self.lines));
        (!lines.is_empty()).then(|| Record {
            position: position.clone(),
            lines,
            result: None,
        })
    }

    /// `ranked` starts with the search's choice, and so does the answer.
    fn scored(&self, ranked: &[Line]) -> Vec<(Move, i16)> {
        let Some((best, others)) = ranked.split_first() else {
            return Vec::new();
        };
        let top = self.centipawns(best.score);
        let searched =
            |line: &&Line| line.visits >= LEAST_VISITS || matches!(line.score, Score::Mate(_));
        // No move scores above the chosen one: its value rests on fewer visits.
        let capped = |line: &Line| (line.moves[0], self.centipawns(line.score).min(top));
        let mut lines = vec![(best.moves[0], top)];
        lines.extend(others.iter().filter(searched).map(capped));
        lines.sort_by_key(|&(_, score)| Reverse(score));
        lines
    }

    /// The inverse of the trainer's step from a score to a value.
    fn centipawns(&self, score: Score) -> i16 {
        centipawns(match score {
            Score::Mate(moves) => client::ReportedScore::Mate(moves),
            Score::Value(value) => {
                let value = value.clamp(-SUREST_VALUE, SUREST_VALUE);
                let logit = ln((1.0 + value) / (1.0 - value));
                client::ReportedScore::Cp((self.scale * logit).round() as i32)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use shakmaty::Position;

    use super::*;
    use crate::eval::squash;

    const SCORING: Scoring = Scoring {
        lines: 8,
        scale: 300.0,
    };

    /// Each move's place among `found`, with its score.
    fn scored(found: &[(u32, Score)]) -> Vec<(usize, i16)> {
        let moves = Chess::new().legal_moves();
        let line = |(&m, &(visits, score))| Line {
            moves: vec![m],
            score,
            visits,
            certain: false,
        };
        let ranked: Vec<Line> = moves.iter().zip(found).map(line).collect();
        let place = |m| moves.iter().position(|&legal| legal == m).unwrap();
        let lines = SCORING.scored(&ranked).into_iter();
        lines.map(|(m, score)| (place(m), score)).collect()
    }

    fn worth(centipawns: i16) -> Score {
        Score::Value(squash(f32::from(centipawns) / SCORING.scale))
    }

    #[test]
    fn a_score_gives_back_the_value_that_it_came_from() {
        for score in -1500..1500 {
            assert_eq!(SCORING.centipawns(worth(score)), score);
        }
    }

    #[test]
    fn no_value_passes_for_a_mate() {
        use Score::{Mate, Value};
        let rising = [
            Mate(-1),
            Mate(-9),
            Value(-1.0),
            Value(1.0),
            Mate(9),
            Mate(1),
        ];
        let scores = rising.map(|score| SCORING.centipawns(score));
        assert!(scores.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_choice_comes_first_and_unsearched_moves_are_left_out() {
        let found = [
            (500, worth(40)),
            (200, worth(-10)),
            (9, worth(90)),
            (1, worth(30)),
            (0, worth(40)),
            (1, Score::Mate(-1)),
        ];
        assert_eq!(scored(&found), [(0, 40), (2, 40), (1, -10), (5, -29_900)]);
    }
}

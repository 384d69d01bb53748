//! Ending a game early when both players' scores agree on its result.

use shakmaty::{Chess, Color, Position};

use super::seat::Thought;
use crate::client::ReportedScore;

/// The class of the same name in `engine/arena.py` describes the fields.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Adjudication {
    pub win_score: i32,
    pub win_moves: usize,
    pub draw_score: i32,
    pub draw_moves: usize,
    pub draw_after: u32,
}

impl Adjudication {
    /// The side that both players have seen winning, in the `thoughts` that led to `position`.
    pub(super) fn winner(&self, position: &Chess, thoughts: &[Thought]) -> Option<Color> {
        let all = |test: &dyn Fn(i32) -> bool| agree(thoughts, self.win_moves, test);
        if all(&|score| score >= self.win_score) {
            return Some(position.turn());
        }
        all(&|score| score <= -self.win_score).then(|| !position.turn())
    }

    /// A capture or a pawn's move starts the count again.
    pub(super) fn is_drawn(&self, position: &Chess, thoughts: &[Thought]) -> bool {
        position.fullmoves().get() > self.draw_after
            && position.halfmoves() as usize >= 2 * self.draw_moves
            && agree(thoughts, self.draw_moves, &|score| {
                score.abs() <= self.draw_score
            })
    }
}

/// Whether each side's last `moves` scores, seen from the side that is now to move, pass `test`.
fn agree(thoughts: &[Thought], moves: usize, test: &dyn Fn(i32) -> bool) -> bool {
    let signs = [-1, 1].into_iter().cycle();
    let mut recent = thoughts.iter().rev().zip(signs).take(2 * moves);
    let passes = |(thought, sign): (&Thought, i32)| {
        let score = thought.summary.score;
        score.is_some_and(|score| test(sign * centipawns(score)))
    };
    moves > 0 && thoughts.len() >= 2 * moves && recent.all(passes)
}

fn centipawns(score: ReportedScore) -> i32 {
    match score {
        ReportedScore::Cp(centipawns) => centipawns.max(-i32::MAX),
        ReportedScore::Mate(1..) => i32::MAX,
        ReportedScore::Mate(_) => -i32::MAX,
    }
}

//! The positions along one line of play, and whether it has ended.

use shakmaty::{Chess, Color, Move, Position, Role, attacks};

use super::node::Proof;
use crate::rules::{FIFTY_MOVES, Game, key, repeats};

/// A move's squares, piece, victim and side, which mean the same in any position. 0 is no move.
pub(super) type MoveCode = u32;

#[inline]
pub(super) fn move_code(side: Color, m: Move) -> MoveCode {
    let from = m.from().map_or(0, u32::from);
    let victim = m.capture().map_or(0, u32::from);
    u32::from(m.to()) | from << 6 | u32::from(m.role()) << 12 | victim << 15 | (side as u32) << 18
}

/// The keys of a game, followed by those of the line being looked at.
#[derive(Default)]
pub(super) struct Walk {
    keys: Vec<u64>,
    /// For each key, the last move of the line and the one before it.
    recent: Vec<[MoveCode; 2]>,
}

impl Walk {
    pub fn new(game: &Game) -> Self {
        Self {
            keys: game.keys().to_vec(),
            recent: vec![[0; 2]; game.keys().len()],
        }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The key of the position that it has reached.
    pub fn last(&self) -> u64 {
        self.keys[self.keys.len() - 1]
    }

    /// The last move of the line, and the one before it.
    pub fn recent(&self) -> [MoveCode; 2] {
        self.recent[self.recent.len() - 1]
    }

    pub fn take_back(&mut self) {
        self.keys.pop();
        self.recent.pop();
    }

    /// Steps back to where the walk had `len` positions.
    pub fn rewind(&mut self, len: usize) {
        self.keys.truncate(len);
        self.recent.truncate(len);
    }

    #[inline]
    pub fn play(&mut self, position: &mut Chess, m: Move) {
        self.recent
            .push([move_code(position.turn(), m), self.recent()[0]]);
        position.play_unchecked(m);
        self.keys.push(key(position));
    }

    /// The result, if play ends in `position`, which is the walk's last.
    ///
    /// The first repetition already counts as a draw: a side that could win would avoid it.
    #[inline]
    pub fn ending(&self, position: &Chess) -> Option<Proof> {
        let in_check = position.is_check();
        if (in_check || !has_free_pawn(position)) && position.legal_moves().is_empty() {
            return Some(if in_check {
                Proof::Loss(0)
            } else {
                Proof::Draw
            });
        }
        let drawn = position.halfmoves() >= FIFTY_MOVES
            || repeats(&self.keys, position.halfmoves()) > 0
            || position.is_insufficient_material();
        drawn.then_some(Proof::Draw)
    }
}

/// Whether a pawn that cannot be pinned can advance, which rules out stalemate without generating
/// a move.
#[inline]
fn has_free_pawn(position: &Chess) -> bool {
    let (board, turn) = (position.board(), position.turn());
    board.king_of(turn).is_some_and(|king| {
        let unpinned = position.our(Role::Pawn) & !attacks::queen_attacks(king, board.occupied());
        (unpinned.shift(turn.fold_wb(8, -8)) & !board.occupied()).any()
    })
}

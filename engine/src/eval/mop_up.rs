//! The value of a position in which a rook or a queen hunts a bare king.
//!
//! A network finds all of those equally won, and so would wander until the fifty-move rule.

use std::sync::Arc;

use shakmaty::{Bitboard, Board, Chess, Move, Position, Square, attacks};

use super::{Evaluator, Material};

/// The most of the way from the material's value to a win that cornering the king can give.
const MOST_PROGRESS: f32 = 0.95;

/// A network, with these values in place of its own.
pub struct MoppingUp(pub Arc<dyn Evaluator>);

impl Evaluator for MoppingUp {
    fn value(&self, position: &Chess) -> f32 {
        hunt(position).unwrap_or_else(|| self.0.value(position))
    }

    fn policy(&self, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        self.0.policy(position, moves, logits);
    }

    fn settles(&self) -> bool {
        self.0.settles()
    }
}

/// `None` for any other position.
fn hunt(position: &Chess) -> Option<f32> {
    let board = position.board();
    let bare = board
        .white()
        .single_square()
        .or(board.black().single_square())?;
    let hunter = board.kings().without(bare).first()?;
    board.rooks_and_queens().first()?;
    let (file, rank) = (
        bare.file().distance(hunter.file()),
        bare.rank().distance(hunter.rank()),
    );
    let nearness = (14 - file - rank) as f32 / 12.0;
    let progress = MOST_PROGRESS
        * (0.25 * remoteness(bare) + 0.25 * nearness + 0.5 * confinement(board, bare));
    let value = Material.value(position);
    Some(value + (value.signum() - value) * progress)
}

/// From 0 in the centre to 1 in a corner.
fn remoteness(square: Square) -> f32 {
    let outwards = |line: u32| (2 * line).abs_diff(7) / 2;
    (outwards(square.file().to_u32()) + outwards(square.rank().to_u32())) as f32 / 6.0
}

/// From 0 with the whole board to roam, towards 1 as the squares that the king could walk to shrink.
fn confinement(board: &Board, bare: Square) -> f32 {
    let hunters = board.occupied().without(bare);
    let guarded = hunters
        .into_iter()
        .fold(hunters, |all, from| all | board.attacks_from(from));
    let (mut reached, mut newest) = (Bitboard::from(bare), Bitboard::from(bare));
    while newest.any() {
        let around = newest.into_iter().map(attacks::king_attacks);
        newest = around.fold(Bitboard::EMPTY, |all, ring| all | ring) & !guarded & !reached;
        reached |= newest;
    }
    1.0 - (reached.count() as f32).sqrt() / 8.0
}

//! How positions and moves are shown to a network. Training and search both call these.

pub mod exchange;
pub mod planes;
pub mod sparse;
pub mod twin;

mod situation;
mod traits;

use shakmaty::{Move, Square};

/// The squares between which a move's piece travels. Castling is the king's step of two files.
fn travel(m: Move) -> (Square, Square) {
    match m {
        Move::Normal { from, to, .. } | Move::EnPassant { from, to } => (from, to),
        Move::Castle { king, rook } => {
            let side = shakmaty::CastlingSide::from_king_side(king < rook);
            (king, Square::from_coords(side.king_to_file(), king.rank()))
        }
        Move::Put { to, .. } => (to, to),
    }
}

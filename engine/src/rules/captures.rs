//! Listing captures without generating the other moves.

use shakmaty::{Bitboard, Chess, File, Move, Position, Role, Square, attacks};

/// Calls `each` with the captures that are legal unless they [expose the king](exposes_king).
///
/// They come in the order of `legal_moves`, since that order breaks ties in the search.
#[inline]
pub fn each_capture(position: &Chess, mut each: impl FnMut(Move)) {
    if position.is_check() {
        return position.capture_moves().into_iter().for_each(each);
    }
    let (board, turn, them) = (position.board(), position.turn(), position.them());
    let pawns = position.our(Role::Pawn);
    if let Some(to) = position.maybe_ep_square() {
        for from in pawns & attacks::pawn_attacks(!turn, to) {
            each(Move::EnPassant { from, to });
        }
    }

    let mut capture = |role, from, to, promotion| {
        each(Move::Normal {
            role,
            from,
            capture: board.role_at(to),
            to,
            promotion,
        });
    };
    for (edge, step) in [
        (File::A, turn.fold_wb(7, -9)),
        (File::H, turn.fold_wb(9, -7)),
    ] {
        let targets = (pawns & !Bitboard::from_file(edge)).shift(step) & them;
        let origin = |to: Square| Square::new(to.to_u32().wrapping_add_signed(-step));
        for to in targets & !Bitboard::BACKRANKS {
            capture(Role::Pawn, origin(to), to, None);
        }
        for to in targets & Bitboard::BACKRANKS {
            for role in [Role::Queen, Role::Rook, Role::Bishop, Role::Knight] {
                capture(Role::Pawn, origin(to), to, Some(role));
            }
        }
    }
    for &role in &Role::ALL[1..] {
        for from in position.our(role) {
            for to in attacks::attacks(from, role.of(turn), board.occupied()) & them {
                capture(role, from, to, None);
            }
        }
    }
}

/// Whether the mover's king is attacked after `capture`.
#[inline]
pub fn exposes_king(position: &Chess, capture: Move) -> bool {
    let (board, turn, to) = (position.board(), position.turn(), capture.to());
    let (Some(from), Some(king)) = (capture.from(), board.king_of(turn)) else {
        return false;
    };
    let victim = match capture {
        Move::EnPassant { .. } => Square::from_coords(to.file(), from.rank()),
        _ => to,
    };
    let king = if king == from { to } else { king };
    let occupied = board.occupied().without(from).without(victim).with(to);
    board
        .attacks_to(king, !turn, occupied)
        .without(victim)
        .any()
}

#[cfg(test)]
mod tests {
    use shakmaty::CastlingMode;
    use shakmaty::fen::Fen;

    use super::*;

    fn visit(position: &Chess, depth: u32) {
        let mut captures = Vec::new();
        each_capture(position, |m| captures.push(m));
        captures.retain(|&m| !exposes_king(position, m));
        assert_eq!(captures, position.capture_moves().as_slice());
        if depth > 0 {
            for m in position.legal_moves() {
                visit(&position.clone().play(m).unwrap(), depth - 1);
            }
        }
    }

    #[test]
    fn they_are_the_legal_captures_in_the_same_order() {
        // Perft positions, for their pins, checks, promotions and captures en passant.
        for (fen, depth) in [
            (
                "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
                3,
            ),
            ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 4),
            (
                "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",
                3,
            ),
            ("n1n5/PPPk4/8/8/8/8/4Kppp/5N1N b - - 0 1", 3),
        ] {
            let fen: Fen = fen.parse().unwrap();
            visit(&fen.into_position(CastlingMode::Standard).unwrap(), depth);
        }
    }
}

//! What twin networks are told beside the pieces: pawn structure, king safety and material.

use shakmaty::{Bitboard, Board, Color, Role, Square, attacks};

use super::traits::{Reach, ahead_of, beside, bit, forward, surroundings};

pub(super) const PAWN_KINDS: usize = 24;
pub(super) const ATTACKS_ON_A_KING: usize = 256;
pub(super) const FORCES: usize = 216;
pub(super) const BALANCES: usize = 80;

/// Calls `each` with every pawn of `side` and its kind: whether a pawn or a piece blocks it, a pawn
/// supports it, one stands beside it, and one shares its file.
#[inline(always)]
pub(super) fn pawn_kinds(board: &Board, side: Color, mut each: impl FnMut(Square, usize)) {
    let own = board.pawns() & board.by_color(side);
    let rammed = forward(board.pawns() & !own, !side);
    let blocked = forward(board.occupied(), !side) & !rammed;
    let abreast = beside(own);
    let supported = forward(abreast, side);
    let doubled = ahead_of(own, side) | ahead_of(own, !side);
    for square in own {
        let flags = [blocked, rammed, supported, abreast, doubled];
        let kind = flags
            .iter()
            .fold(0, |kind, &set| 2 * kind + bit(set, square));
        each(square, kind);
    }
}

/// Which kinds of piece of `side` have a safe check, where the other king can flee, and whether a
/// piece is pinned to it or can uncover a check.
#[inline(always)]
pub(super) fn attack_on_the_king(board: &Board, reach: &Reach, side: Color) -> usize {
    let Some(king) = board.king_of(!side) else {
        return 0;
    };
    let (own, occupied) = (board.by_color(side), board.occupied());
    let (ours, theirs) = (reach.of(side), reach.of(!side));
    let safe = !own & (!theirs.any | ours.twice & !theirs.twice & !theirs.up_to[2]);
    let straight = attacks::rook_attacks(king, occupied);
    let diagonal = attacks::bishop_attacks(king, occupied);
    let mut checks = 0;
    for (role, checking) in [
        (Role::Knight, attacks::knight_attacks(king)),
        (Role::Bishop, diagonal),
        (Role::Rook, straight),
        (Role::Queen, straight | diagonal),
    ] {
        let mut reached = Bitboard::EMPTY;
        for square in own & board.by_role(role) {
            reached |= reach.of_piece(square, role.of(side));
        }
        checks = 2 * checks + usize::from((reached & checking & safe).any());
    }

    let flights = surroundings(board, !side) & !board.by_color(!side) & !ours.any;
    let in_line = attacks::rook_attacks(king, Bitboard::EMPTY) & board.rooks_and_queens()
        | attacks::bishop_attacks(king, Bitboard::EMPTY) & board.bishops_and_queens();
    let mut screens = Bitboard::EMPTY;
    for slider in own & in_line {
        let between = attacks::between(king, slider) & occupied;
        if !between.more_than_one() {
            screens |= between;
        }
    }
    let (uncovers, pins) = (screens & own, screens & !own & !board.pawns());
    16 * checks
        + 4 * flights.count().min(3)
        + 2 * usize::from(uncovers.any())
        + usize::from(pins.any())
}

/// How many pieces of each kind `side` has: up to one queen, two of the others, and three pawns.
#[inline(always)]
pub(super) fn force(board: &Board, side: Color) -> usize {
    let mut force = 0;
    for (role, most) in [
        (Role::Queen, 1),
        (Role::Rook, 2),
        (Role::Bishop, 2),
        (Role::Knight, 2),
        (Role::Pawn, 3),
    ] {
        force = force * (most + 1) + board.by_piece(role.of(side)).count().min(most);
    }
    force
}

/// The colours of both sides' bishops, as `side` sees them under `flip`, and the pieces left.
#[inline(always)]
pub(super) fn balance(board: &Board, side: Color, flip: usize) -> usize {
    // Mirroring the files or the ranks swaps the colours.
    let light = match flip {
        7 | 56 => Bitboard::DARK_SQUARES,
        _ => Bitboard::LIGHT_SQUARES,
    };
    let colours = |side| {
        let bishops = board.bishops() & board.by_color(side);
        usize::from((bishops & light).any()) + 2 * usize::from((bishops & !light).any())
    };
    let pieces = (board.occupied() & !board.pawns() & !board.kings()).count();
    (4 * colours(side) + colours(!side)) * 5 + pieces.min(8).div_ceil(2)
}

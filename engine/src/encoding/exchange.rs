//! What a move wins or loses once both sides have captured on its square for as long as it pays.

use shakmaty::{Bitboard, Board, Chess, Color, Move, Position, Role, Square, attacks};

use crate::rules::{each_capture, exposes_king};

/// In pawns. A king is worth more than all it could take, so it never captures into an attack.
pub(super) fn worth(role: Role) -> i32 {
    [0, 1, 3, 3, 5, 9, 200][role as usize]
}

/// What `side` gains by starting to capture on `square`, where `target` stands. Pins are ignored.
#[inline(always)]
pub(super) fn gain(
    board: &Board,
    mut occupied: Bitboard,
    square: Square,
    target: Role,
    mut side: Color,
) -> i32 {
    let leapers = attacks::knight_attacks(square) & board.knights()
        | attacks::king_attacks(square) & board.kings()
        | attacks::pawn_attacks(Color::White, square) & board.pawns() & board.black()
        | attacks::pawn_attacks(Color::Black, square) & board.pawns() & board.white();
    let (straight, diagonal) = (board.rooks_and_queens(), board.bishops_and_queens());
    let roles = Role::ALL.map(|role| board.by_role(role).0);
    // The result lies between what `side` can secure by stopping, and what its opponent can.
    let (mut secured, mut conceded) = (0, i32::MAX);
    let (mut balance, mut stake, first) = (0, worth(target), side);
    loop {
        let sliders = attacks::rook_attacks(square, occupied) & straight
            | attacks::bishop_attacks(square, occupied) & diagonal;
        let attackers = ((leapers | sliders) & occupied & board.by_color(side)).0;
        if attackers == 0 {
            return balance.max(secured).min(conceded);
        }
        if side == first {
            balance += stake;
            conceded = conceded.min(balance);
        } else {
            balance -= stake;
            secured = secured.max(balance);
        }
        if conceded <= secured {
            return if side == first { secured } else { conceded };
        }
        let present = |(place, role): (usize, &u64)| u32::from(attackers & role != 0) << place;
        let cheapest = roles
            .iter()
            .enumerate()
            .map(present)
            .sum::<u32>()
            .trailing_zeros() as usize;
        let those = attackers & roles[cheapest];
        occupied.0 ^= those & those.wrapping_neg();
        (stake, side) = (worth(Role::ALL[cheapest]), !side);
    }
}

/// What a move wins, in pawns, once the exchange on its target is over.
pub fn outcome(board: &Board, m: Move) -> i32 {
    let (from, to) = super::travel(m);
    let arriving = m.promotion().unwrap_or(m.role());
    let won = m.capture().map_or(0, worth) + worth(arriving) - worth(m.role());
    let opponent = Color::from_white(board.black().contains(from));
    won - gain(
        board,
        board.occupied().without(from).with(to),
        to,
        arriving,
        opponent,
    )
}

/// Calls `each` with the legal captures that win material, and what they win.
#[inline(always)]
pub fn each_winning_capture(position: &Chess, mut each: impl FnMut(i32, Move)) {
    each_capture(
        position,
        #[inline(always)]
        |capture| {
            let won = outcome(position.board(), capture);
            if won > 0 && !exposes_king(position, capture) {
                each(won, capture);
            }
        },
    );
}

#[inline(always)]
pub fn has_winning_capture(position: &Chess) -> bool {
    let mut found = false;
    each_winning_capture(position, |_, _| found = true);
    found
}

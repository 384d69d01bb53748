//! What a move wins or loses once both sides have captured on its square for as long as it pays.

use shakmaty::{Bitboard, Board, Color, Move, Role, Square};

/// In pawns. A king is worth more than all it could take, so it never captures into an attack.
pub(super) fn worth(role: Role) -> i32 {
    [0, 1, 3, 3, 5, 9, 200][role as usize]
}

/// What `side` gains by starting to capture on `square`, where `target` stands. Pins are ignored.
pub(super) fn gain(
    board: &Board,
    occupied: Bitboard,
    square: Square,
    target: Role,
    side: Color,
) -> i32 {
    let attackers = board.attacks_to(square, side, occupied) & occupied;
    let cheapest = Role::ALL
        .into_iter()
        .find_map(|role| Some((role, (attackers & board.by_role(role)).first()?)));
    cheapest.map_or(0, |(role, from)| {
        (worth(target) - gain(board, occupied.without(from), square, role, !side)).max(0)
    })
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

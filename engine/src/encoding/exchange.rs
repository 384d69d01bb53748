//! What a move wins or loses once both sides have captured on its square for as long as it pays.

use shakmaty::{Bitboard, Board, Color, Role, Square};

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

//! What each piece does where it stands: how freely it moves, and what it threatens and risks.
//!
//! A network could work all of this out from the squares, but only from far more labels than a
//! CPU can make.

use shakmaty::{Bitboard, Board, Color, Piece, Role, Square, attacks};

/// The values that [`Reach::traits`] takes.
pub(super) const TRAITS: usize = 64;

const FILE_A: u64 = 0x0101_0101_0101_0101;

/// The squares that one side attacks.
#[derive(Clone, Copy)]
pub(super) struct Attacks {
    pub any: Bitboard,
    pub twice: Bitboard,
    /// By a pawn; by that or a minor piece; by those or a rook.
    pub up_to: [Bitboard; 3],
    /// How many of its knights, bishops, rooks and queens bear on the other king's surroundings.
    besiegers: usize,
}

/// Where the pieces of both sides reach.
pub(super) struct Reach<'a> {
    board: &'a Board,
    /// Black's, then White's.
    sides: [Attacks; 2],
    /// For each square with a piece other than a pawn, what that piece attacks.
    from: [Bitboard; 64],
}

impl<'a> Reach<'a> {
    #[inline(always)]
    pub fn new(board: &'a Board) -> Self {
        let mut from = [Bitboard::EMPTY; 64];
        for king in board.kings() {
            from[king.to_usize()] = attacks::king_attacks(king);
        }
        let sides = [
            attacks_by(board, Color::Black, &mut from),
            attacks_by(board, Color::White, &mut from),
        ];
        Reach { board, sides, from }
    }

    #[inline(always)]
    pub fn of(&self, side: Color) -> &Attacks {
        &self.sides[usize::from(side.is_white())]
    }

    /// What the piece on `square` attacks.
    #[inline(always)]
    pub fn of_piece(&self, square: Square, piece: Piece) -> Bitboard {
        match piece.role {
            Role::Pawn => attacks::pawn_attacks(piece.color, square),
            _ => self.from[square.to_usize()],
        }
    }

    /// Calls `each` with every piece of `side` and its traits: 16 × its danger + its activity.
    #[inline(always)]
    pub fn traits(&self, side: Color, mut each: impl FnMut(Square, Role, usize)) {
        let (board, ours, theirs) = (self.board, self.of(side), self.of(!side));
        let own = board.by_color(side);
        let outnumbered = theirs.twice & !ours.twice;
        let danger =
            |square, cheaper: Bitboard| bit(cheaper, square) + 2 * bit(outnumbered, square);

        let (pawns, their_pawns) = (own & board.pawns(), board.pawns() & !own);
        let opposed = ahead_of(their_pawns, !side);
        let passed = !(opposed | beside(opposed));
        let joined = beside(pawns | ahead_of(pawns, side) | ahead_of(pawns, !side));
        let blocked = forward(board.occupied(), !side);
        for square in pawns {
            let advance = side.relative_rank(square.rank()).to_usize().clamp(1, 6) - 1;
            let activity = match passed.contains(square) {
                true => 4 + 2 * advance + bit(blocked, square),
                false => 2 * bit(joined, square) + bit(opposed, square),
            };
            let danger = danger(square, theirs.up_to[0]);
            each(square, Role::Pawn, 16 * danger + activity);
        }

        let (open, siege) = (!own & !theirs.up_to[0], surroundings(board, !side));
        // A rook's and a queen's squares are counted in coarser steps, to fit eight levels.
        for (role, cheaper, thirds) in [
            (Role::Knight, 0, 3),
            (Role::Bishop, 0, 3),
            (Role::Rook, 1, 2),
            (Role::Queen, 2, 1),
        ] {
            for square in own & board.by_role(role) {
                let reach = self.from[square.to_usize()];
                let mobility = ((reach & open).count() * thirds).div_ceil(3).min(7);
                let activity = 2 * mobility + usize::from(reach.intersects(siege));
                let danger = danger(square, theirs.up_to[cheaper]);
                each(square, role, 16 * danger + activity);
            }
        }

        for square in own & board.kings() {
            let ring = self.from[square.to_usize()];
            let weak = (ring & theirs.any & !ours.twice).count().min(3);
            let shelter = (pawns & forward(ring.with(square), side)).count().min(3);
            let danger = theirs.besiegers.min(3);
            each(square, Role::King, 16 * danger + 4 * weak + shelter);
        }
    }
}

#[inline(always)]
fn attacks_by(board: &Board, side: Color, from: &mut [Bitboard; 64]) -> Attacks {
    let (own, occupied) = (board.by_color(side), board.occupied());
    let (left, right) = sideways(forward(own & board.pawns(), side));
    let (mut any, mut twice) = (left | right, left & right);
    let (mut up_to, mut besiegers) = ([any; 3], 0);
    let siege = surroundings(board, !side);
    let mut add = |square: Square, reach: Bitboard| {
        from[square.to_usize()] = reach;
        besiegers += usize::from(reach.intersects(siege));
        twice |= any & reach;
        any |= reach;
        any
    };
    for square in own & board.knights() {
        up_to[1] = add(square, attacks::knight_attacks(square));
    }
    for square in own & board.bishops() {
        up_to[1] = add(square, attacks::bishop_attacks(square, occupied));
    }
    up_to[2] = up_to[1];
    for square in own & board.rooks() {
        up_to[2] = add(square, attacks::rook_attacks(square, occupied));
    }
    for square in own & board.queens() {
        add(square, attacks::queen_attacks(square, occupied));
    }
    let ring = surroundings(board, side);
    Attacks {
        any: any | ring,
        twice: twice | any & ring,
        up_to,
        besiegers,
    }
}

/// As `attacks::attacks`, which the compiler would not inline.
#[inline(always)]
pub(super) fn reach_from(square: Square, piece: Piece, occupied: Bitboard) -> Bitboard {
    match piece.role {
        Role::Pawn => attacks::pawn_attacks(piece.color, square),
        Role::Knight => attacks::knight_attacks(square),
        Role::Bishop => attacks::bishop_attacks(square, occupied),
        Role::Rook => attacks::rook_attacks(square, occupied),
        Role::Queen => attacks::queen_attacks(square, occupied),
        Role::King => attacks::king_attacks(square),
    }
}

/// The squares next to the king of `side`.
#[inline(always)]
pub(super) fn surroundings(board: &Board, side: Color) -> Bitboard {
    board
        .king_of(side)
        .map_or(Bitboard::EMPTY, attacks::king_attacks)
}

#[inline(always)]
pub(super) fn bit(squares: Bitboard, square: Square) -> usize {
    (squares.0 >> square.to_usize() & 1) as usize
}

#[inline(always)]
pub(super) fn forward(squares: Bitboard, side: Color) -> Bitboard {
    squares.shift(side.fold_wb(8, -8))
}

/// Every square that lies ahead of one of `squares` on its file, as `side` moves.
#[inline(always)]
pub(super) fn ahead_of(squares: Bitboard, side: Color) -> Bitboard {
    let spread = |filled: Bitboard, ranks: i32| filled | filled.shift(side.fold_wb(8, -8) * ranks);
    [1, 2, 4].into_iter().fold(forward(squares, side), spread)
}

#[inline(always)]
fn sideways(Bitboard(squares): Bitboard) -> (Bitboard, Bitboard) {
    (
        Bitboard((squares & !FILE_A) >> 1),
        Bitboard((squares << 1) & !FILE_A),
    )
}

#[inline(always)]
pub(super) fn beside(squares: Bitboard) -> Bitboard {
    let (left, right) = sideways(squares);
    left | right
}

//! The sparse networks' encoding: a position is two row numbers a piece, and a move is three more.
//!
//! Squares are seen from the mover's side, mirrored so that the mover's king is on files a to d.
//! Trained weights depend on every number here: a change needs a new checkpoint version.

use shakmaty::{Bitboard, Board, Chess, Color, Move, Position, Role, Square, attacks};

use super::traits::{Reach, TRAITS, bit, reach_from};
use super::{exchange, travel};

/// The first rows say where a piece stands:
/// (attacked by the opponent + 2 × by the mover) × 768 + (the mover's six roles first) × 64 + square.
pub const PLACEMENTS: usize = 4 * 12 * 64;
/// The others say what it does there: (the mover's six roles first) × 64 + its traits.
pub const INPUTS: usize = PLACEMENTS + 12 * TRAITS;
pub const MAX_PIECES: usize = 32;
pub const MAX_INPUTS: usize = 2 * MAX_PIECES;
/// Pads a list of row numbers.
pub const NONE: i16 = -1;

/// The six roles, castling, and promotion to a queen, to a knight, or to anything else.
const KINDS: usize = 10;
/// On its origin a piece is unattacked, attacked, or attacked and undefended.
const THREATS: usize = 3;
/// Nothing, or any role but the king.
const VICTIMS: usize = 6;
/// The target square is unattacked, or the exchange there wins, breaks even or loses.
const RISKS: usize = 4;
/// From its target a piece menaces nothing, one piece, the queen, or several.
const MENACES: usize = 4;

const FIRST_ORIGIN_ROW: usize = KINDS * 64;
const FIRST_TACTIC_ROW: usize = FIRST_ORIGIN_ROW + KINDS * THREATS * 64;
pub const MOVE_ROWS: usize = FIRST_TACTIC_ROW + MENACES * KINDS * VICTIMS * RISKS * 2;

/// Turns a square of the board into the square that `side` sees, by exclusive or.
#[inline(always)]
pub(super) fn flip_for(board: &Board, side: Color) -> usize {
    let on_the_right = |king: Square| king.to_usize() & 4 != 0;
    let is_mirrored = board.king_of(side).is_some_and(on_the_right);
    side.fold_wb(0, 56) | if is_mirrored { 7 } else { 0 }
}

/// A position as its mover sees it, with the attack maps that inputs and moves both need.
pub struct View<'a> {
    pub(super) board: &'a Board,
    pub(super) us: Color,
    flip: usize,
    pub(super) reach: Reach<'a>,
    attacked: Bitboard,
    defended: Bitboard,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(position: &'a Chess) -> Self {
        let (board, us) = (position.board(), position.turn());
        let reach = Reach::new(board);
        View {
            board,
            us,
            flip: flip_for(board, us),
            attacked: reach.of(!us).any,
            defended: reach.of(us).any,
            reach,
        }
    }

    /// Each piece's placement and then its traits, padded with [`NONE`].
    #[inline(always)]
    pub fn inputs(&self) -> [i16; MAX_INPUTS] {
        let mut inputs = [NONE; MAX_INPUTS];
        let mut places = inputs.as_chunks_mut::<2>().0.iter_mut();
        for (side, first_piece) in [(self.us, 0), (!self.us, 6)] {
            self.reach.traits(
                side,
                #[inline(always)]
                |square, role, traits| {
                    let state = bit(self.attacked, square) + 2 * bit(self.defended, square);
                    let piece = first_piece + role as usize - 1;
                    let placement = (state * 12 + piece) * 64 + self.seen(square);
                    if let Some(place) = places.next() {
                        *place =
                            [placement, PLACEMENTS + piece * TRAITS + traits].map(|n| n as i16);
                    }
                },
            );
        }
        inputs
    }

    /// The rows of a legal move: its target; its origin and the threat there; its tactics.
    #[inline(always)]
    pub fn move_rows(&self, m: Move) -> [i16; 3] {
        let (from, to) = travel(m);
        let kind = match m.promotion() {
            Some(Role::Queen) => 7,
            Some(Role::Knight) => 8,
            Some(_) => 9,
            None if m.is_castle() => 6,
            None => m.role() as usize - 1,
        };
        let threat = usize::from(self.attacked.contains(from))
            * (2 - usize::from(self.defended.contains(from)));
        let victim = m.capture().map_or(0, |role| role as usize);
        let arriving = m.promotion().unwrap_or(m.role());
        let mut occupied = self.board.occupied().without(from).with(to);
        if m.is_en_passant() {
            occupied.discard(Square::from_coords(to.file(), from.rank()));
        }
        let risk = self.risk(m, arriving, occupied);
        let check = usize::from(self.gives_check(arriving, to, occupied));
        let tactic = (self.menace(arriving, to, occupied) * KINDS + kind) * VICTIMS + victim;
        [
            kind * 64 + self.seen(to),
            FIRST_ORIGIN_ROW + (kind * THREATS + threat) * 64 + self.seen(from),
            FIRST_TACTIC_ROW + (tactic * RISKS + risk) * 2 + check,
        ]
        .map(|row| row as i16)
    }

    #[inline(always)]
    fn seen(&self, square: Square) -> usize {
        square.to_usize() ^ self.flip
    }

    #[inline(always)]
    fn risk(&self, m: Move, arriving: Role, occupied: Bitboard) -> usize {
        let (_, to) = travel(m);
        if !self.attacked.contains(to) {
            return 0;
        }
        let won = m.capture().map_or(0, exchange::worth);
        let lost = exchange::gain(self.board, occupied, to, arriving, !self.us);
        (2 + (lost - won).signum()) as usize
    }

    /// A piece is menaced if it is undefended, or worth more than its attacker. Kings are not.
    #[inline(always)]
    fn menace(&self, arriving: Role, to: Square, occupied: Bitboard) -> usize {
        let board = self.board;
        let dearer = match arriving {
            Role::Pawn => !board.pawns(),
            Role::Knight | Role::Bishop => board.rooks_and_queens(),
            Role::Rook => board.queens(),
            Role::Queen | Role::King => Bitboard::EMPTY,
        };
        let menaced = reach_from(to, arriving.of(self.us), occupied)
            & board.by_color(!self.us)
            & (dearer | !self.attacked)
            & !board.kings();
        match menaced.count() {
            0 => 0,
            1 => 1 + usize::from(menaced.intersects(board.queens())),
            _ => 3,
        }
    }

    /// Direct and discovered checks. The rook's check after castling is not seen.
    #[inline(always)]
    fn gives_check(&self, arriving: Role, to: Square, occupied: Bitboard) -> bool {
        let Some(king) = self.board.king_of(!self.us) else {
            return false;
        };
        let (straight, diagonal) = (
            attacks::rook_attacks(king, occupied),
            attacks::bishop_attacks(king, occupied),
        );
        let checking_squares = [
            attacks::pawn_attacks(!self.us, king),
            attacks::knight_attacks(king),
            diagonal,
            straight,
            diagonal | straight,
            Bitboard::EMPTY,
        ];
        let sliders =
            straight & self.board.rooks_and_queens() | diagonal & self.board.bishops_and_queens();
        checking_squares[arriving as usize - 1].contains(to)
            | sliders.intersects(self.board.by_color(self.us) & occupied)
    }
}

//! The twin networks' encoding: the sparse rows and some more, as each of the two sides sees them.
//!
//! Both views number the same table, so whatever is learnt of one side also holds for the other.
//! Trained weights depend on every number here: a change needs a new checkpoint version.

use shakmaty::{Board, Color, Move, Role, Square};

use super::situation::{self, ATTACKS_ON_A_KING, BALANCES, FORCES, PAWN_KINDS};
use super::sparse::{self, NONE, PLACEMENTS, View, flip_for};
use super::traits::{TRAITS, bit, reach_from, surroundings};
use super::travel;

/// After the sparse rows, with the viewer's pieces first in each part:
/// (the attacking piece × 6 + the attacked role) × 64 + the attacked square.
pub const THREAT_KINDS: usize = 12 * 6;
/// Then (the side × its pawns' kinds + the kind) × 48 + the square, from the second rank on.
pub const PAWN_ROWS_A_SQUARE: usize = 2 * PAWN_KINDS;

const FIRST_THREAT: usize = sparse::INPUTS;
const FIRST_PAWN: usize = FIRST_THREAT + THREAT_KINDS * 64;
const FIRST_KING: usize = FIRST_PAWN + PAWN_ROWS_A_SQUARE * 48;
const FIRST_FORCE: usize = FIRST_KING + 2 * ATTACKS_ON_A_KING;
const FIRST_BALANCE: usize = FIRST_FORCE + 2 * FORCES;
pub const INPUTS: usize = FIRST_BALANCE + BALANCES;

/// Leaves room for 27 threats on a full board. Any more are dropped.
pub const MAX_INPUTS: usize = 112;
/// The value has a second layer for each eight pieces on the board.
pub const PHASES: usize = 4;

/// A move's fourth row is one of: role × change of mobility × of pressure × of cover.
pub const MOVE_ROWS: usize = sparse::MOVE_ROWS + 6 * 7 * 3 * 4;

pub struct Views {
    /// The mover's rows and then the opponent's, each padded with [`NONE`].
    pub rows: [[i16; MAX_INPUTS]; 2],
    pub count: usize,
}

/// One of the two sides, looking at the board.
#[derive(Clone, Copy)]
struct Viewer {
    side: Color,
    flip: usize,
}

impl Viewer {
    #[inline(always)]
    fn sees(self, square: Square) -> usize {
        square.to_usize() ^ self.flip
    }

    /// 0 for its own side, and 1 for the other.
    #[inline(always)]
    fn rank_of(self, side: Color) -> usize {
        usize::from(side != self.side)
    }

    #[inline(always)]
    fn piece(self, side: Color, role: Role) -> usize {
        6 * self.rank_of(side) + role as usize - 1
    }
}

struct Listing {
    viewers: [Viewer; 2],
    views: Views,
}

impl Listing {
    #[inline(always)]
    fn add(&mut self, row: impl Fn(Viewer) -> usize) {
        let Views { rows, count } = &mut self.views;
        if *count < MAX_INPUTS {
            rows[0][*count] = row(self.viewers[0]) as i16;
            rows[1][*count] = row(self.viewers[1]) as i16;
            *count += 1;
        }
    }
}

#[inline(always)]
pub fn phase(board: &Board) -> usize {
    (board.occupied().count().saturating_sub(1) / 8).min(PHASES - 1)
}

impl View<'_> {
    #[inline(always)]
    pub fn both_views(&self) -> Views {
        let (board, reach, sides) = (self.board, &self.reach, [self.us, !self.us]);
        let viewer = |side| Viewer {
            side,
            flip: flip_for(board, side),
        };
        let mut list = Listing {
            viewers: [viewer(self.us), viewer(!self.us)],
            views: Views {
                rows: [[NONE; MAX_INPUTS]; 2],
                count: 0,
            },
        };
        list.add(|by| FIRST_BALANCE + situation::balance(board, by.side, by.flip));
        for side in sides {
            let attack = situation::attack_on_the_king(board, reach, side);
            list.add(|by| FIRST_KING + by.rank_of(side) * ATTACKS_ON_A_KING + attack);
            let force = situation::force(board, side);
            list.add(|by| FIRST_FORCE + by.rank_of(side) * FORCES + force);
            reach.traits(
                side,
                #[inline(always)]
                |square, role, traits| {
                    let hit = |by: Color| bit(reach.of(by).any, square);
                    list.add(|by| {
                        let state = hit(!by.side) + 2 * hit(by.side);
                        (state * 12 + by.piece(side, role)) * 64 + by.sees(square)
                    });
                    list.add(|by| PLACEMENTS + by.piece(side, role) * TRAITS + traits);
                },
            );
            situation::pawn_kinds(
                board,
                side,
                #[inline(always)]
                |square, kind| {
                    list.add(|by| {
                        let kind = by.rank_of(side) * PAWN_KINDS + kind;
                        FIRST_PAWN + kind * 48 + by.sees(square) - 8
                    });
                },
            );
        }
        for side in sides {
            self.list_threats(side, &mut list);
        }
        list.views
    }

    #[inline(always)]
    fn list_threats(&self, side: Color, list: &mut Listing) {
        let (board, own) = (self.board, self.board.by_color(side));
        for target in board.by_color(!side) & self.reach.of(side).any {
            let victim = role_on(board, target) as usize - 1;
            for square in board.attacks_to(target, side, board.occupied()) & own {
                let role = role_on(board, square);
                list.add(|by| {
                    FIRST_THREAT + (by.piece(side, role) * 6 + victim) * 64 + by.sees(target)
                });
            }
        }
    }

    /// The three sparse rows of a legal move, and one for how it changes what its piece does.
    #[inline(always)]
    pub fn four_move_rows(&self, m: Move) -> [i16; 4] {
        let ((from, to), piece) = (travel(m), m.role().of(self.us));
        let own = self.board.by_color(self.us);
        let before = self.reach.of_piece(from, piece);
        let after = reach_from(to, piece, self.board.occupied().without(from));
        let gain = |among| (after & among).count() as isize - (before & among).count() as isize;

        let mobility = (gain(!own).clamp(-6, 6) / 2 + 3) as usize;
        let pressure = (gain(surroundings(self.board, !self.us)).signum() + 1) as usize;
        let loose = own.without(from) & self.reach.of(!self.us).any & !self.reach.of(self.us).twice;
        let (covers, abandons) = ((after & loose).any(), (before & !after & loose).any());
        let change = ((piece.role as usize - 1) * 7 + mobility) * 3 + pressure;
        let row = sparse::MOVE_ROWS + 4 * change + 2 * usize::from(covers) + usize::from(abandons);
        let [a, b, c] = self.move_rows(m);
        [a, b, c, row as i16]
    }
}

/// Of an occupied square, without a branch.
#[inline(always)]
fn role_on(board: &Board, square: Square) -> Role {
    let mut place = 0;
    for (number, role) in Role::ALL.into_iter().enumerate() {
        place += number * bit(board.by_role(role), square);
    }
    Role::ALL[place]
}

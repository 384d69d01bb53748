//! The ResNets' encoding: 19 planes of 8×8 in, 73 planes of moves out, never flipped for Black.

use shakmaty::{Bitboard, Board, Chess, Color, Move, Position, Role, Setup};

use super::travel;
use crate::rules::CASTLING_ROOKS;

pub const PLANES: usize = 19;
pub const BOARD_FLOATS: usize = PLANES * 64;
pub const MOVES: usize = 73 * 64;

/// Planes 0 to 11 hold White's, then Black's, pawns, knights, bishops, rooks, queens and king.
const TURN: usize = 12;
const CASTLING: usize = 13;
const EN_PASSANT: usize = 17;
const CLOCK: usize = 18;

const CLOCK_LIMIT: u32 = 100;

/// Steps of (rank, file), clockwise from north.
const DIRECTIONS: [(i32, i32); 8] = [
    (1, 0),
    (1, 1),
    (0, 1),
    (-1, 1),
    (-1, 0),
    (-1, -1),
    (0, -1),
    (1, -1),
];
const KNIGHT_STEPS: [(i32, i32); 8] = [
    (2, 1),
    (1, 2),
    (-1, 2),
    (-2, 1),
    (-2, -1),
    (-1, -2),
    (1, -2),
    (2, -1),
];
const FIRST_KNIGHT_PLANE: usize = 56;
const FIRST_UNDERPROMOTION_PLANE: usize = 64;

/// The plane of each step of (rank + 7, file + 7) that a queen or a knight can make.
const PLANE_OF_STEP: [[u8; 15]; 15] = {
    let mut table = [[0; 15]; 15];
    let mut plane = 0;
    while plane < FIRST_UNDERPROMOTION_PLANE {
        let ((rank, file), distance) = if plane < FIRST_KNIGHT_PLANE {
            (DIRECTIONS[plane / 7], (plane % 7) as i32 + 1)
        } else {
            (KNIGHT_STEPS[plane - FIRST_KNIGHT_PLANE], 1)
        };
        table[(rank * distance + 7) as usize][(file * distance + 7) as usize] = plane as u8;
        plane += 1;
    }
    table
};

fn piece_planes() -> impl Iterator<Item = shakmaty::Piece> {
    Color::ALL
        .into_iter()
        .flat_map(|color| Role::ALL.map(|role| role.of(color)))
}

/// Overwrites `out`, which holds [`BOARD_FLOATS`] numbers.
pub fn write_planes(position: &Chess, out: &mut [f32]) {
    out.fill(0.0);
    let (planes, _) = out.as_chunks_mut::<64>();
    for (plane, piece) in planes.iter_mut().zip(piece_planes()) {
        for square in position.board().by_piece(piece) {
            plane[square.to_usize()] = 1.0;
        }
    }
    planes[TURN].fill(f32::from(position.turn().is_white()));
    let rights = position.castles().castling_rights();
    for (plane, rook) in planes[CASTLING..].iter_mut().zip(CASTLING_ROOKS) {
        plane.fill(f32::from(rights.contains(rook)));
    }
    // After every double push, whether or not a capture is possible.
    if let Some(square) = position.maybe_ep_square() {
        planes[EN_PASSANT][square.to_usize()] = 1.0;
    }
    planes[CLOCK].fill(position.halfmoves().min(CLOCK_LIMIT) as f32 / CLOCK_LIMIT as f32);
}

/// The inverse of [`write_planes`], or `None` where the numbers are not one board.
pub fn read_planes(numbers: &[f32]) -> Option<Setup> {
    if numbers.len() != BOARD_FLOATS {
        return None;
    }
    let (planes, _) = numbers.as_chunks::<64>();
    let mut marked = [Bitboard::EMPTY; CLOCK];
    for (marks, plane) in marked.iter_mut().zip(planes) {
        *marks = marks_of(plane)?;
    }
    let mut board = Board::empty();
    for (marks, piece) in marked.into_iter().zip(piece_planes()) {
        if marks.intersects(board.occupied()) {
            return None;
        }
        marks.for_each(|square| board.set_piece_at(square, piece));
    }
    let clock = planes[CLOCK][0];
    let is_flag = |marks: &Bitboard| marks.is_empty() || *marks == Bitboard::FULL;
    let sound = marked[TURN..EN_PASSANT].iter().all(is_flag)
        && !marked[EN_PASSANT].more_than_one()
        && (0.0..=1.0).contains(&clock);
    let rights = CASTLING_ROOKS.into_iter().zip(&marked[CASTLING..]);
    sound.then(|| Setup {
        board,
        turn: Color::from_white(marked[TURN].any()),
        castling_rights: rights
            .filter_map(|(rook, marks)| marks.any().then_some(rook))
            .collect(),
        ep_square: marked[EN_PASSANT].first(),
        halfmoves: (clock * CLOCK_LIMIT as f32).round() as u32,
        ..Setup::empty()
    })
}

/// The squares that hold a one, or `None` unless all the others hold zero.
fn marks_of(plane: &[f32; 64]) -> Option<Bitboard> {
    let holding = |wanted: f32| {
        let bits = plane.iter().enumerate();
        bits.fold(0, |marks, (square, &x)| {
            marks | u64::from(x == wanted) << square
        })
    };
    let ones = holding(1.0);
    (ones == !holding(0.0)).then_some(Bitboard(ones))
}

/// A move's place among the [`MOVES`] logits: its plane times 64, plus its origin.
pub fn move_index(m: Move) -> u16 {
    let (from, to) = travel(m);
    let (ranks, files) = (to.rank() - from.rank(), to.file() - from.file());
    let plane = match m.promotion() {
        Some(role) if role != Role::Queen => {
            let piece = role as usize - Role::Knight as usize;
            FIRST_UNDERPROMOTION_PLANE + 3 * piece + (files + 1) as usize
        }
        _ => usize::from(PLANE_OF_STEP[(ranks + 7) as usize][(files + 7) as usize]),
    };
    (plane * 64 + from.to_usize()) as u16
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use shakmaty::{CastlingMode, EnPassantMode, fen::Fen};

    const BUSY: &str = "r3k2r/1P3ppp/8/3pP3/8/2N5/8/R3K2R w Kq d6 0 1";

    fn planes_of(fen: &str) -> (Chess, Vec<f32>) {
        let position: Chess = fen
            .parse::<Fen>()
            .unwrap()
            .into_position(CastlingMode::Standard)
            .unwrap();
        let mut planes = vec![f32::NAN; BOARD_FLOATS];
        write_planes(&position, &mut planes);
        (position, planes)
    }

    #[test]
    fn planes_are_read_back_and_moves_are_told_apart() {
        for fen in [BUSY, "8/8/4k3/8/8/4K3/4P3/8 b - - 57 1"] {
            let (position, planes) = planes_of(fen);
            assert_eq!(
                read_planes(&planes),
                Some(position.to_setup(EnPassantMode::Always))
            );
            let legal = position.legal_moves();
            let indices: HashSet<_> = legal.iter().map(|&m| move_index(m)).collect();
            assert_eq!(indices.len(), legal.len());
            assert!(indices.iter().all(|&index| usize::from(index) < MOVES));
        }
    }

    #[test]
    fn numbers_that_are_no_board_are_refused() {
        let (_, planes) = planes_of(BUSY);
        let two_pieces_on_a1 = (0, 1.0);
        let damage = [
            two_pieces_on_a1,
            (20, 0.5),
            (TURN * 64, 0.0),
            (EN_PASSANT * 64, 1.0),
            (CLOCK * 64, f32::NAN),
        ];
        for (place, number) in damage {
            let mut damaged = planes.clone();
            damaged[place] = number;
            assert_eq!(read_planes(&damaged), None, "{number} at {place}");
        }
        assert_eq!(read_planes(&planes[1..]), None);
    }
}

//! One labelled position as bytes, little-endian:
//!
//! | Bytes | Field |
//! |---|---|
//! | 8 | the game's id |
//! | 8 | the occupied squares |
//! | 16 | their pieces, four bits each |
//! | 1 | the mover, the castling rights and the result |
//! | 1 | the en passant square, or 0 |
//! | 1 | the halfmove clock |
//! | 1 | how many of the lines are in use |
//! | 4 a line | its move and its score |
//! | 4 | a checksum of the rest |
//!
//! Each record has its own checksum so that training can check exactly what it reads, without
//! first reading the whole dataset.

use shakmaty::uci::UciMove;
use shakmaty::{
    Bitboard, Board, CastlingMode, Chess, Color, Move, MoveList, Position, PositionError, Role,
    Setup, Square,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::client::ReportedScore;
use crate::rules::{self, CASTLING_ROOKS};

pub const MOST_LINES: usize = 255;
/// Ordinary scores are clipped to this many centipawns, so that every mate ranks above them.
pub const SCORE_LIMIT: i16 = 20_000;
/// A mate in `n` moves scores `MATE - n * MATE_STEP`: a move sooner is worth a pawn.
const MATE: i32 = 30_000;
const MATE_STEP: i32 = 100;
const LONGEST_MATE: u32 = 99;

const HEAD: usize = 36;
const FLAGS: usize = 32;
const RESULT_SHIFT: u8 = 5;

pub const fn record_size(lines: usize) -> usize {
    HEAD + 4 * lines + 4
}

/// A score on the one scale that is stored.
pub fn centipawns(score: ReportedScore) -> i16 {
    match score {
        ReportedScore::Cp(cp) => cp.clamp((-SCORE_LIMIT).into(), SCORE_LIMIT.into()) as i16,
        ReportedScore::Mate(moves) => {
            let size = MATE - moves.unsigned_abs().min(LONGEST_MATE) as i32 * MATE_STEP;
            (if moves > 0 { size } else { -size }) as i16
        }
    }
}

/// A position and what is known of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub position: Chess,
    /// At least one distinct legal move, each with its score for the mover, the best first.
    pub lines: Vec<(Move, i16)>,
    /// 1, 0 or -1 for the mover, where the game has a result.
    pub result: Option<i8>,
}

impl Record {
    /// Appends `record_size(lines)` bytes to `out`.
    pub fn write(&self, game: u64, lines: usize, out: &mut Vec<u8>) {
        let (start, position) = (out.len(), &self.position);
        let pieces = position.board().iter().enumerate();
        let pieces = pieces.fold(0_u128, |all, (index, (_, piece))| {
            let code = piece.role as u128 | u128::from(piece.color.is_white()) << 3;
            all | code << (4 * index)
        });
        let rights = position.castles().castling_rights();
        let mut flags = u8::from(position.turn().is_white());
        for (bit, rook) in (1..).zip(CASTLING_ROOKS) {
            flags |= u8::from(rights.contains(rook)) << bit;
        }
        flags |= self.result.map_or(0, |result| (result + 2) as u8) << RESULT_SHIFT;
        let kept = &self.lines[..self.lines.len().min(lines)];

        out.extend(game.to_le_bytes());
        out.extend(position.board().occupied().0.to_le_bytes());
        out.extend(pieces.to_le_bytes());
        out.extend([
            flags,
            position.maybe_ep_square().map_or(0, u8::from),
            position.halfmoves().min(255) as u8,
            kept.len() as u8,
        ]);
        for &(m, score) in kept {
            out.extend(move_code(m).to_le_bytes());
            out.extend(score.to_le_bytes());
        }
        out.resize(start + HEAD + 4 * lines, 0);
        out.extend(checksum(&out[start..]));
    }

    /// The record, with all the legal moves, its lines first. `None` if the bytes are damaged.
    pub fn read(bytes: &[u8]) -> Option<(Record, MoveList)> {
        let (head, lines) = checked(bytes)?.split_first_chunk::<HEAD>()?;
        let position = read_position(head)?;
        let stored = lines
            .as_chunks::<4>()
            .0
            .get(..usize::from(head[HEAD - 1]))?;
        let mut legal = position.legal_moves();
        let mut lines = Vec::with_capacity(stored.len());
        for (rank, &[a, b, c, d]) in stored.iter().enumerate() {
            let code = u16::from_le_bytes([a, b]);
            let place = legal[rank..].iter().position(|&m| move_code(m) == code)?;
            legal.swap(rank, rank + place);
            lines.push((legal[rank], i16::from_le_bytes([c, d])));
        }
        let record = Record {
            position,
            lines,
            result: result_of(bytes),
        };
        (!record.lines.is_empty()).then_some((record, legal))
    }
}

/// The records of the game `id`, one after the other.
pub fn bytes_of(game: &[Record], id: u64, lines: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(game.len() * record_size(lines));
    game.iter().for_each(|r| r.write(id, lines, &mut bytes));
    bytes
}

/// A record without its checksum, if that is right.
pub fn checked(record: &[u8]) -> Option<&[u8]> {
    let (body, sum) = record.split_last_chunk()?;
    (checksum(body) == *sum).then_some(body)
}

pub fn game_of(record: &[u8]) -> u64 {
    u64::from_le_bytes(*record.first_chunk().expect("a record starts with its game"))
}

pub fn result_of(record: &[u8]) -> Option<i8> {
    let code = record[FLAGS] >> RESULT_SHIFT & 3;
    (code != 0).then_some(code as i8 - 2)
}

fn checksum(body: &[u8]) -> [u8; 4] {
    (xxh3_64(body) as u32).to_le_bytes()
}

/// Origin, target and promotion, as UCI has them.
#[inline]
fn move_code(m: Move) -> u16 {
    match rules::uci(m) {
        UciMove::Normal {
            from,
            to,
            promotion,
        } => u16::from(from) | u16::from(to) << 6 | promotion.map_or(0, u16::from) << 12,
        _ => 0,
    }
}

fn read_position(head: &[u8; HEAD]) -> Option<Chess> {
    let occupied = Bitboard(u64::from_le_bytes(*head[8..].first_chunk()?));
    let mut pieces = u128::from_le_bytes(*head[16..].first_chunk()?);
    let mut board = Board::empty();
    for square in occupied {
        let role = Role::try_from(pieces as u8 & 7).ok()?;
        board.set_piece_at(square, role.of(Color::from_white(pieces & 8 != 0)));
        pieces >>= 4;
    }
    let [flags, en_passant, clock] = *head[FLAGS..].first_chunk()?;
    let rights = (1..).zip(CASTLING_ROOKS);
    let setup = Setup {
        board,
        turn: Color::from_white(flags & 1 != 0),
        castling_rights: rights
            .filter_map(|(bit, rook)| (flags >> bit & 1 != 0).then_some(rook))
            .collect(),
        ep_square: Square::try_from(en_passant)
            .ok()
            .filter(|_| en_passant != 0),
        halfmoves: clock.into(),
        ..Setup::empty()
    };
    // Whatever `rules::parse_fen` lets in must be read back.
    let position = setup.position(CastlingMode::Standard);
    position
        .or_else(PositionError::ignore_impossible_check)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::synthetic;

    #[test]
    fn records_are_read_back_exactly() {
        for record in (0..100).flat_map(|game| synthetic::game(game, 8)) {
            let mut bytes = Vec::new();
            record.write(77, 8, &mut bytes);
            let (read, legal) = Record::read(&bytes).unwrap();
            assert_eq!((bytes.len(), game_of(&bytes)), (72, 77));
            assert_eq!(read, record);
            assert_eq!(legal.len(), record.position.legal_moves().len());
            let unseen_by_eq = |p: &Chess| (p.maybe_ep_square(), p.halfmoves());
            assert_eq!(unseen_by_eq(&read.position), unseen_by_eq(&record.position));
        }
    }

    #[test]
    fn any_flipped_bit_is_noticed() {
        let mut bytes = Vec::new();
        synthetic::game(0, 8)[9].write(1, 8, &mut bytes);
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Record::read(&damaged).is_none());
        }
    }

    #[test]
    fn mates_rank_beyond_every_score_and_the_nearer_first() {
        use ReportedScore::{Cp, Mate};
        let rising = [
            Mate(0),
            Mate(-1),
            Mate(i32::MIN),
            Cp(i32::MIN),
            Cp(0),
            Cp(i32::MAX),
            Mate(500),
            Mate(2),
            Mate(1),
        ];
        assert!(rising.map(centipawns).is_sorted_by(|a, b| a < b));
    }
}

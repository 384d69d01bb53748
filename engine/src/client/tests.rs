//! Against small shell engines that misbehave on purpose. The Python tests drive Stockfish.

use std::sync::atomic::Ordering;

use super::*;

const LONG: Duration = Duration::from_secs(60);

/// An engine that runs `on_go` for each search.
fn engine(on_go: &str) -> Engine {
    let script = format!(
        r#"while read -r line; do case "$line" in
            uci) printf '%s\r\n' 'id name Toy 1' \
                'option name Skill Level type spin default 3 min -2 max 20' \
                'option name Style type combo default Very Solid var Very Solid var Wild' \
                'option name Book type string default' uciok;;
            isready) echo readyok;;
            go*) {on_go};;
        esac; done"#
    );
    Engine::start(&["sh".into(), "-c".into(), script], LONG).unwrap()
}

fn search(engine: &mut Engine, timeout: Duration) -> Result<Reply, Fault> {
    engine.go(&Chess::new(), &[], &GoLimits::default(), timeout)
}

#[test]
fn options_are_checked_against_the_engines_own_reply() {
    let mut toy = engine(":");
    assert_eq!(toy.name(), "Toy 1");
    let styles = OptionKind::Combo(vec!["Very Solid".into(), "Wild".into()]);
    assert_eq!(toy.option("style").unwrap().kind, styles);
    assert_eq!(toy.set("skill level", "-2"), Ok(()));
    assert_eq!(toy.set("Style", "very solid"), Ok(()));
    for (name, value, hint) in [
        ("Skill Level", "21", "from -2 to 20"),
        ("Style", "Calm", "Very Solid or Wild"),
        ("Book", "a\nquit", "one line"),
        ("Hash", "1", "Skill Level, Style, Book"),
    ] {
        let fault = toy.set(name, value).unwrap_err();
        assert!(matches!(&fault, Fault::BadOption(text) if text.contains(hint)));
    }
}

#[test]
fn the_last_complete_iteration_counts_and_junk_is_ignored() {
    let complete = "'info depth 1 multipv 1 score cp 5 pv a2a3' 'info depth 1 multipv 2 score cp 4 pv b2b3' \
        'info depth 2 multipv 1 score cp 30 nodes 8 pv e2e4' 'info depth 2 multipv 2 score mate -3 nodes 8 pv f2f3 e7e5'";
    for (first, second) in [
        ("depth 3 score cp 90 lowerbound", "depth 3 score cp 1"),
        ("depth 3 score cp 90", "depth 2 score cp 1"),
        (
            "depth 3 score cp 90 nodes 10",
            "depth 3 score cp 1 nodes 10",
        ),
        ("depth 3 score cp 90", "string"),
    ] {
        let mut toy = engine(&format!(
            r"printf '%s\n' {complete} 'info multipv 1 {first} pv d2d4' 'info multipv 2 {second} pv h2h3' \
                'info string multipv 1 score cp 0 pv h2h3' 'info multipv 99999999999 pv a2a3'
            head -c 200000 /dev/zero >&2; head -c 200000 /dev/zero
            printf '\377\nbestmove e2e4 ponder e7e5\n'"
        ));
        let limits = GoLimits {
            nodes: Some(10),
            ..GoLimits::default()
        };
        let reply = toy.go(&Chess::new(), &[], &limits, LONG).unwrap();
        let scores: Vec<_> = reply.lines.iter().map(|line| line.score).collect();
        assert_eq!(scores, [ReportedScore::Cp(30), ReportedScore::Mate(-3)]);
        assert_eq!(reply.best, reply.lines[0].first);
    }
}

#[test]
fn a_crash_is_named_with_its_last_words() {
    let fault = search(&mut engine("echo out of memory >&2; exit 3"), LONG).unwrap_err();
    assert!(matches!(&fault, Fault::Crashed(text) if text.contains("3; it said: out of memory")));
}

#[test]
fn a_hang_is_named_even_when_the_engine_chatters() {
    for on_go in ["sleep 100", "yes info depth 1"] {
        let mut toy = engine(on_go);
        let fault = search(&mut toy, Duration::from_millis(50)).unwrap_err();
        assert!(matches!(fault, Fault::Hung(_)));
        assert!(matches!(toy.new_game(), Err(Fault::Crashed(_))));
    }
}

#[test]
fn an_illegal_move_is_named() {
    for answer in ["e2e5", "(none)", "0000", ""] {
        let fault = search(&mut engine(&format!("echo 'bestmove {answer}'")), LONG).unwrap_err();
        assert!(matches!(fault, Fault::IllegalMove(_)), "{answer}: {fault}");
    }
}

#[test]
fn the_stop_flag_ends_a_search() {
    let (mut toy, flag) = (engine("sleep 100"), Arc::<AtomicBool>::default());
    toy.stop_on(flag.clone());
    let searching = std::thread::spawn(move || search(&mut toy, LONG));
    flag.store(true, Ordering::Relaxed);
    assert_eq!(searching.join().unwrap().unwrap_err(), Fault::Interrupted);
}

#[test]
fn an_engine_outlives_the_thread_that_started_it() {
    let starting = std::thread::spawn(|| engine("echo bestmove e2e4"));
    let reply = search(&mut starting.join().unwrap(), LONG).unwrap();
    assert!(reply.lines.is_empty());
}

#[test]
fn what_is_no_engine_does_not_launch() {
    for command in [&[][..], &["/no/such/engine".into()], &["true".into()]] {
        let fault = Engine::start(command, LONG).err();
        assert!(matches!(fault, Some(Fault::Launch(_))));
    }
}

#[test]
fn limits_are_written_as_uci() {
    let limits = GoLimits {
        nodes: Some(7),
        movetime: Some(Duration::ZERO),
        ..GoLimits::default()
    };
    let e4 = rules::parse_move(&Chess::new(), "e2e4").unwrap();
    let text = request::search(&Chess::new(), &[e4], &limits);
    assert!(text.ends_with(" 0 1 moves e2e4\ngo nodes 7 movetime 1\n"));
}

#[test]
fn clocks_are_written_as_uci_with_the_movers_moves_to_go() {
    let clock = |left, moves_to_go| rules::Clock {
        left: Duration::from_millis(left),
        increment: Duration::from_millis(20),
        moves_to_go: Some(moves_to_go),
    };
    let mut limits = GoLimits::default();
    (limits.clocks.white, limits.clocks.black) = (Some(clock(0, 39)), Some(clock(900, 40)));
    let e4 = rules::parse_move(&Chess::new(), "e2e4").unwrap();
    let text = request::search(&Chess::new(), &[e4], &limits);
    assert!(text.ends_with("go wtime 1 btime 900 winc 20 binc 20 movestogo 40\n"));
}

#[test]
fn the_summary_needs_no_line_and_keeps_to_the_best_one() {
    let mut toy = engine(
        r"printf '%s\n' 'info depth 7 score cp -12' 'info depth 6 multipv 2 score cp -90 nodes 50' \
            'info string depth 99' 'bestmove e2e4'",
    );
    let Summary {
        score,
        depth,
        nodes,
    } = search(&mut toy, LONG).unwrap().summary;
    assert_eq!((score, depth, nodes), (Some(ReportedScore::Cp(-12)), 7, 50));
}

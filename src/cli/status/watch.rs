//! Drawing the board, and keeping it fresh.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, ensure};
use crab_store::config::UsageError;
use crab_store::text::{capitalised, count};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::prelude::*;
use ratatui::widgets::{Block, Padding, Paragraph};
use tokio::signal::unix::SignalKind;
use tokio::sync::{mpsc, watch};

use super::board::{Board, Row};
use crate::api::{Client, Interrupted};
use crate::cli::{asking, logging, screen};

const EVERY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
/// A border on each side.
const FRAME: u16 = 2;

pub async fn run(client: &Client) -> Result<()> {
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    ensure!(is_terminal, UsageError("--watch needs a terminal; a script can repeat `crab status --json`".into()));
    if !client.has_gateway().await {
        // Or every file would be looked at each second.
        client.memory.index.watch()?;
        client.memory.current_index().await?;
    }
    logging::silence();
    let outcome = show(ratatui::try_init()?, client).await;
    ratatui::try_restore()?;
    outcome
}

async fn show(mut terminal: ratatui::DefaultTerminal, client: &Client) -> Result<()> {
    let stop = asking::stop_at(&[SignalKind::terminate(), SignalKind::hangup()])?;
    let (typed, mut events) = mpsc::unbounded_channel();
    std::thread::spawn(move || while event::read().is_ok_and(|event| typed.send(event).is_ok()) {});
    let (fresh, mut board) = watch::channel(Board::saying("Looking…"));
    let mut reading = std::pin::pin!(async {
        loop {
            fresh.send_replace(match tokio::time::timeout(PATIENCE, Board::read(client)).await {
                Ok(read) => read.unwrap_or_else(|fault| Board::saying(&capitalised(&format!("{fault:#}.")))),
                Err(_) => Board::saying("The gateway does not answer."),
            });
            tokio::time::sleep(EVERY).await;
        }
    });
    loop {
        let time = client.store.clock.local(client.store.clock.now()).strftime("%H:%M:%S").to_string();
        terminal.draw(|frame| draw(frame, &board.borrow_and_update(), &time))?;
        tokio::select! {
            () = &mut reading => {}
            _ = board.changed() => {}
            () = stop.cancelled() => return Ok(()),
            event = events.recv() => match event {
                Some(Event::Key(key)) if key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL => {
                    return Err(Interrupted.into());
                }
                Some(Event::Key(key)) if matches!(key.code, KeyCode::Char('q') | KeyCode::Esc) => return Ok(()),
                Some(_) => {}
                None => return Ok(()),
            },
        }
    }
}

fn draw(frame: &mut Frame<'_>, board: &Board, time: &str) {
    let width = frame.area().width.saturating_sub(2 * FRAME);
    let headline = lines(&board.headline, frame.area().width);
    let heights = [Constraint::Length(headline.len() as u16), Constraint::Fill(1), Constraint::Length(1)];
    let [top, middle, bottom] = Layout::vertical(heights).areas(frame.area());
    frame.render_widget(Paragraph::new(headline).bold(), top);
    frame.render_widget(Line::from(format!("{time}  q leaves")).dim(), bottom);
    let texts = board.panels.iter().map(|panel| Vec::from_iter(panel.rows.iter().flat_map(|row| lines(row, width))));
    let texts = Vec::from_iter(texts);
    let (heights, mut place) = (shares(&texts, middle.height), Rect { height: 0, ..middle });
    for ((panel, mut text), height) in board.panels.iter().zip(texts).zip(heights) {
        place = Rect { y: place.bottom(), height, ..place };
        let room = usize::from(height.saturating_sub(FRAME));
        let more = (text.len() > room).then(|| format!(" {} ", count(text.len() - room, "more line")));
        text.truncate(room);
        let block = Block::bordered().title(format!(" {} ", panel.title)).padding(Padding::horizontal(1));
        frame.render_widget(Paragraph::new(text).block(block.title_bottom(more.unwrap_or_default())), place);
    }
}

/// The height of each panel. While they do not fit, the tallest gives up a line.
fn shares(texts: &[Vec<Line<'_>>], room: u16) -> Vec<u16> {
    let mut heights = Vec::from_iter(texts.iter().map(|text| text.len().min(room.into()) as u16 + FRAME));
    while heights.iter().sum::<u16>() > room {
        heights.iter_mut().max().into_iter().for_each(|tallest| *tallest -= 1);
    }
    heights
}

fn lines(row: &Row, width: u16) -> Vec<Line<'static>> {
    let style = if row.needs_owner && screen::has_colour() { Style::new().yellow() } else { Style::new() };
    let options = textwrap::Options::new(width.max(8).into()).subsequent_indent("  ");
    textwrap::wrap(&row.text, options).into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
}

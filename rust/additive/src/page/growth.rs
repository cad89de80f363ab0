//! The rounds in which a page grows to its budget, and then settles.

use stumprank_data::Result;

use super::exchange::Exchange;
use super::line::Page;
use super::menu::Menu;
use super::polish::polish;
use super::sample::Sample;
use super::shortlist::{self, Banded};
use crate::tuned::page::INVISIBLE_SHARE;
use crate::tuned::stopping::PATIENCE;

pub struct Growth<'a> {
    pub menu: Menu,
    pub sample: Sample<'a>,
    /// By ladder, for those that a rule may name.
    pub banded: Vec<Option<Banded>>,
    /// The table of each feature before any line.
    pub blank: Vec<Vec<f64>>,
    pub page: Page,
    /// The limit in the last round. It grows slowly, since a shortlist soon goes stale.
    pub most: usize,
    /// In nats, as is the price of a line.
    pub gained: f64,
    pub least_price: f64,
    /// The share of an average line by which a rule must beat a bin.
    pub margin: f64,
}

impl Growth<'_> {
    /// It ends with a round at the full budget whose gain no measure would show.
    pub fn settle(&mut self, budget: usize) -> Result<()> {
        let (mut idle, mut longest) = (0, self.page.printed);
        while idle < PATIENCE {
            self.most = if idle > 0 { budget } else { budget.min(self.most + 4 + self.most / 3) };
            let (price, margin) = self.price_and_margin();
            let Self { menu, sample, page, .. } = self;
            sample.move_to(&menu.tables(page, &self.blank))?;
            polish(menu, sample, page, price.max(margin), None);
            let rules = shortlist::rules(menu, sample, &self.banded);
            let listed = shortlist::cuts(menu, sample, page).chain(rules);
            let mut exchange = Exchange::new(menu, sample, page, listed.collect(), price, margin);
            exchange.resize(self.most);
            if self.most == budget {
                exchange.swap(budget);
            }
            let gain;
            (*page, gain) = exchange.page();
            self.gained += gain;
            idle += usize::from(page.printed <= longest);
            longest = longest.max(page.printed);
            if gain < price.max(INVISIBLE_SHARE * self.gained) && self.most == budget {
                break;
            }
        }
        Ok(())
    }

    /// The page with round edges, given each feature's candidates.
    pub fn rounded(&mut self, edges: &[Vec<f64>]) -> Result<Page> {
        let mut page = self.page.clone();
        self.sample.move_to(&self.menu.tables(&page, &self.blank))?;
        polish(&self.menu, &mut self.sample, &mut page, f64::INFINITY, Some(edges));
        Ok(page)
    }

    fn price_and_margin(&self) -> (f64, f64) {
        let usual = self.gained.max(0.0) / self.page.printed.max(1) as f64;
        (self.least_price.max(INVISIBLE_SHARE * usual), self.margin * usual)
    }
}

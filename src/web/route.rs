//! A line of the table of pages.

use axum::{
    handler::Handler,
    http::Method,
    routing::{self, MethodRouter},
};

use super::Site;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub(super) handler: MethodRouter<Site>,
}

pub(super) fn get<H: Handler<T, Site>, T: 'static>(path: &'static str, handler: H) -> Route {
    Route { method: Method::GET, path, handler: routing::get(handler) }
}

pub(super) fn post<H: Handler<T, Site>, T: 'static>(path: &'static str, handler: H) -> Route {
    Route { method: Method::POST, path, handler: routing::post(handler) }
}

//! One entry in the route table of the pages.

use axum::{
    extract::DefaultBodyLimit,
    handler::Handler,
    http::Method,
    middleware::from_fn_with_state,
    routing::{MethodFilter, MethodRouter},
};
use muster_core::schema::MAX_BODY_BYTES;

use super::{Site, refusals, submission};
use crate::api::handler::on;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub(super) handler: MethodRouter<Site>,
    pub(super) traits: Traits,
}

/// What the layers around a handler need to know of its route.
#[derive(Clone, Copy)]
pub struct Traits {
    pub path: &'static str,
    pub max_body_bytes: usize,
    /// Set to false only on public forms and their pages. Anyone with the URL can then see the form's result.
    pub needs_sign_in: bool,
    /// Whether the path can also be opened with GET.
    pub has_page: bool,
    /// Whether a script sends the request, with a file as its body. Nothing then holds that body in memory.
    pub is_for_scripts: bool,
}

pub(super) fn get<H: Handler<T, Site>, T: 'static>(path: &'static str, handler: H) -> Route {
    Route::new(Method::GET, path, on(MethodFilter::GET, handler))
}

pub(super) fn post<H: Handler<T, Site>, T: 'static>(path: &'static str, handler: H) -> Route {
    Route::new(Method::POST, path, on(MethodFilter::POST, handler))
}

impl Route {
    fn new(method: Method, path: &'static str, handler: MethodRouter<Site>) -> Self {
        // URL encoding takes up to three bytes for each byte.
        let traits = Traits {
            path,
            max_body_bytes: 4 * MAX_BODY_BYTES,
            needs_sign_in: true,
            has_page: false,
            is_for_scripts: false,
        };
        Self { method, path, handler, traits }
    }

    pub(super) fn up_to(self, max_body_bytes: usize) -> Self {
        Self { traits: Traits { max_body_bytes, ..self.traits }, ..self }
    }

    pub(super) fn for_scripts(self) -> Self {
        Self { traits: Traits { is_for_scripts: true, ..self.traits }, ..self }
    }

    pub(super) fn without_sign_in(self) -> Self {
        Self { traits: Traits { needs_sign_in: false, ..self.traits }, ..self }
    }

    /// The handler inside the layers that every route has.
    pub(super) fn into_service(self, site: &Site, has_page: bool) -> MethodRouter<Site> {
        let state = (site.clone(), Traits { has_page, ..self.traits });
        let handler = self.handler.route_layer(DefaultBodyLimit::max(self.traits.max_body_bytes));
        let audited = handler.route_layer(from_fn_with_state(state.clone(), refusals::record));
        match self.method {
            _ if self.traits.is_for_scripts => audited,
            Method::POST => audited.route_layer(from_fn_with_state(state, submission::handle)),
            _ => audited.route_layer(from_fn_with_state(state, submission::result::show)),
        }
    }
}

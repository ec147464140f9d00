//! Logging the command line in through a browser, in the way of OAuth's device flow (RFC 8628).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::IssuedToken;
use crate::word_enum;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LoginRequest {
    /// The name of the token, which the user sees before approving.
    #[schemars(length(max = 100), extend("examples" = ["muster login on laptop"]))]
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct StartedLogin {
    /// Known only to the program that logs in. It is exchanged for the token.
    pub device_code: String,
    /// What the user types into the page.
    pub user_code: String,
    /// The page where the user approves the login.
    pub verification_uri: String,
    /// In seconds.
    pub expires_in: u64,
    /// The seconds to wait between two requests for the token.
    pub interval: u64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LoginPoll {
    pub device_code: String,
}

word_enum! {
    pub enum LoginState { Pending, Approved, Denied }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LoginResult {
    pub state: LoginState,
    /// Only for `approved`. It is given only once.
    pub token: Option<IssuedToken>,
}

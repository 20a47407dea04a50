//! A location with `limit_traffic_api`.

use limit_traffic_engine::{self as engine, ApiRequest, serve_api};
use limit_traffic_nginx::{Reply, Request, Responder};

use crate::conf::OurModule;

pub fn serve<M: OurModule>(request: Request<'_, M>, responder: Responder) {
    let variable = |name| request.variable(name);
    let call = ApiRequest { method: request.method(), client: request.client().address_text(), variable: &variable };
    let (engine, location) = (&request.main_conf().loaded().engine, request.location().merged.location());
    serve_api(engine, location, &call, Box::new(Client(responder)));
}

struct Client(Responder);

impl engine::Responder for Client {
    fn is_wanted(&self) -> bool {
        self.0.is_wanted()
    }

    fn send(self: Box<Self>, engine::Reply { status, content_type, headers, body }: engine::Reply) {
        self.0.send(Reply { status, content_type, headers, body });
    }
}

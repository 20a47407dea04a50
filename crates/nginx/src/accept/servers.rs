//! Which servers see new connections.

use nginx_sys::{ngx_http_conf_addr_t, ngx_http_conf_port_t, ngx_http_core_srv_conf_t};

use crate::conf::Conf;
use crate::module::{Module, module_index};

impl<'c, M: Module> Conf<'c, M> {
    /// What the module keeps for each server that is not the default one of any TCP or unix address. The list is
    /// complete in [`Module::postconfiguration`].
    pub fn other_servers(self) -> Vec<&'c M::LocationConf> {
        // SAFETY: these are the types of the core module's arrays. Every server has the module's configuration, which
        // outlives `'c`.
        unsafe {
            let core = &*self.core_main();
            let ports = core.ports.as_ref().map_or(&[][..], |ports| ports.as_slice::<ngx_http_conf_port_t>());
            let ports = ports.iter();
            #[cfg(nginx_has_quic_ports)]
            let ports = ports.filter(|port| port.type_ == libc::SOCK_STREAM as _);
            let addresses = ports.flat_map(|port| port.addrs.as_slice::<ngx_http_conf_addr_t>());
            let defaults: Vec<_> = addresses.map(|address| address.default_server).collect();
            let servers = core.servers.as_slice::<*mut ngx_http_core_srv_conf_t>().iter();
            servers.filter(|server| !defaults.contains(server)).map(|server| conf_of::<M>(*server)).collect()
        }
    }
}

/// What the module keeps for the server's own level.
///
/// # Safety
///
/// The server must belong to a configuration that has the module, and lives for `'a`.
pub unsafe fn conf_of<'a, M: Module>(server: *mut ngx_http_core_srv_conf_t) -> &'a M::LocationConf {
    // SAFETY: the module's entry is what it made for this level, which is only ever shared.
    unsafe { &*(*(*(*server).ctx).loc_conf.add(module_index::<M>())).cast() }
}

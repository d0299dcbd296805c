//! What happens to a VM and its guest: being made, started, stopped, preempted and deleted.

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::Instance;
use crate::compute::State;
use crate::compute::disks::NewDisk;
use crate::compute::errors::{not_found, not_ready};
use crate::compute::operations::Outcome;
use crate::compute::public_images::is_windows_license;
use crate::compute::rules::{int64, items, text};
use crate::compute::scope::{last_segment, path_of};
use crate::compute::stamps::now;
use crate::guest::{Installation, Machine, MachineSpec};
use crate::server::ApiError;
use crate::world::Shared;
use crate::{Emulator, GuestActivity};

#[derive(Clone, Copy, Debug)]
pub(super) enum PowerOff {
    Clean,
    Abrupt,
}

/// Finds one VM again after an await, and never a later one of the same name.
#[derive(Clone, Debug)]
pub(super) struct Vm {
    shared: Weak<Shared>,
    path: String,
    id: String,
}

impl Vm {
    pub(super) fn of(shared: &Arc<Shared>, instance: &Instance) -> Self {
        Self {
            shared: Arc::downgrade(shared),
            path: instance.path(),
            id: text(&instance.json["id"]).to_owned(),
        }
    }

    pub(super) fn find<'a>(&self, state: &'a mut State) -> Result<&'a mut Instance, ApiError> {
        let instance = state.instances.get_mut(&self.path)?;
        if instance.json["id"] != self.id {
            return Err(not_found(&self.path));
        }
        Ok(instance)
    }

    fn shared(&self) -> Result<Arc<Shared>, ApiError> {
        self.shared.upgrade().ok_or_else(|| not_found(&self.path))
    }

    fn update<T>(&self, change: impl FnOnce(&mut Instance) -> T) -> Result<T, ApiError> {
        Ok(change(self.find(&mut self.shared()?.world().compute)?))
    }

    async fn take_turn(&self) -> Result<(OwnedMutexGuard<()>, Machine), ApiError> {
        let turn = self
            .update(|instance| instance.turn.clone())?
            .lock_owned()
            .await;
        Ok((turn, self.update(|instance| instance.machine())??))
    }

    pub(super) async fn create(&self, new_disks: &[NewDisk]) -> Outcome {
        let shared = self.shared()?;
        for disk in new_disks {
            disk.fill(&shared).await?;
        }
        self.install_machine(&shared)?;
        self.start().await
    }

    fn install_machine(&self, shared: &Shared) -> Outcome {
        let state = &mut shared.world().compute;
        let boot_disk = path_of(text(&self.find(state)?.json["disks"][0]["source"])).to_owned();
        let disk = state.disks.get(&boot_disk)?;
        let contents = disk.contents.clone();
        let is_windows = items(&disk.json["licenses"])
            .iter()
            .any(|it| is_windows_license(text(it)));
        let vm = self.clone();
        let name = last_segment(&self.path).to_owned();
        let instance = self.find(state)?;
        let address = match instance.static_addresses.first() {
            Some(address) => Arc::clone(address),
            None => shared
                .hypervisor
                .lease_address(instance.wanted_address(), &name)?,
        };
        let spec = MachineSpec {
            name: name.clone(),
            instance_id: self.id.parse().unwrap_or_default(),
            disk: contents.ok_or_else(|| not_ready(&boot_disk))?,
            os_login: shared.os_login.clone(),
            windows: is_windows.then(|| Installation::new(&name)).transpose()?,
            // A VM that has been deleted meanwhile has no status to change.
            on_power_off: Box::new(move || drop(vm.update(Instance::switch_off))),
        };
        let machine = shared.hypervisor.machine(spec, address);
        state.activity_by_name.insert(name, machine.activity());
        self.find(state)?.machine = Some(machine);
        state.show_metadata_to_guest(state.instances.get(&self.path)?);
        Ok(())
    }

    pub(super) async fn start(&self) -> Outcome {
        let (_turn, machine) = self.take_turn().await?;
        if self.update(|instance| instance.is_on)? {
            return Ok(self.update(Instance::settle)?);
        }
        if self.update(|instance| instance.runs > 0 && instance.has_ephemeral_address())? {
            // Where loopback has no address to spare, the VM gets its first one back.
            let fresh = self.shared()?.hypervisor.lease_address(None, &self.path);
            machine.set_later_address(fresh.ok());
        }
        // Set first, because a startup script may switch the guest off before `power_on` returns.
        self.update(|instance| instance.is_on = true)?;
        if let Err(error) = machine.power_on().await {
            self.update(Instance::switch_off)?;
            return Err(error.into());
        }
        let (run, limit) = self.update(|instance| {
            instance.begin_run();
            (
                instance.runs,
                int64(&instance.json["scheduling"]["maxRunDuration"]["seconds"]),
            )
        })?;
        if let Some(seconds) = limit {
            let limit = Duration::from_secs(seconds.unsigned_abs());
            self.shared()?.spawn(self.clone().end_run_after(run, limit));
        }
        Ok(())
    }

    async fn end_run_after(self, run: u64, limit: Duration) {
        tokio::time::sleep(limit).await;
        let event = self.update(|instance| {
            let event = match text(&instance.json["scheduling"]["instanceTerminationAction"]) {
                "DELETE" => "compute.instances.deferredDelete",
                _ => "compute.instances.deferredStop",
            };
            (instance.is_on && instance.runs == run).then_some(event)
        });
        if let Ok(Some(event)) = event {
            // It can fail only because the VM has gone.
            let _ = self.terminate(event, PowerOff::Clean).await;
        }
    }

    pub(super) async fn stop(&self, how: PowerOff) -> Result<(), ApiError> {
        let _turn = self.power_off(how).await?;
        self.update(Instance::switch_off)
    }

    pub(super) async fn delete(&self, how: PowerOff) -> Result<(), ApiError> {
        let _turn = self.power_off(how).await?;
        let shared = self.shared()?;
        shared
            .world()
            .compute
            .remove_instance(&self.path, |_, attached| attached["autoDelete"] == true);
        Ok(())
    }

    async fn power_off(&self, how: PowerOff) -> Result<OwnedMutexGuard<()>, ApiError> {
        let (turn, machine) = self.take_turn().await?;
        match how {
            PowerOff::Clean => machine.shut_down().await,
            PowerOff::Abrupt => machine.cut_power().await,
        }
        Ok(turn)
    }

    /// Google ends the run: it records why, and carries out the VM's termination action.
    async fn terminate(&self, event: &str, how: PowerOff) -> Result<(), ApiError> {
        let (scope, json) = self.update(|instance| {
            instance.json["status"] = "STOPPING".into();
            (instance.scope.clone(), instance.json.clone())
        })?;
        self.shared()?
            .world()
            .compute
            .record_system_event(&scope, event, &json);
        match text(&json["scheduling"]["instanceTerminationAction"]) {
            "DELETE" => self.delete(how).await,
            _ => self.stop(how).await,
        }
    }
}

impl Instance {
    fn begin_run(&mut self) {
        self.runs += 1;
        self.json["lastStartTimestamp"] = now().into();
        self.show_addresses();
        self.settle();
    }

    fn switch_off(&mut self) {
        if std::mem::take(&mut self.is_on) {
            self.json["lastStopTimestamp"] = now().into();
        }
        self.show_addresses();
        self.settle();
    }
}

impl State {
    /// Where a VM listens, once it has been made, if it has an interface of that name.
    pub(crate) fn instance_address(&self, path: &str, interface: &str) -> Option<Ipv4Addr> {
        let instance = self.instances.get(path).ok()?;
        let has_it = instance
            .interfaces()
            .iter()
            .any(|nic| nic["name"] == interface);
        instance
            .machine
            .as_ref()
            .filter(|_| has_it)
            .map(Machine::address)
    }

    /// Removes a VM and detaches its disks. `goes_too` is given each disk's path and attachment.
    pub(super) fn remove_instance(&mut self, path: &str, goes_too: impl Fn(&str, &Value) -> bool) {
        let disks = self
            .instances
            .get(path)
            .map(|instance| instance.disks().to_vec());
        self.instances.remove(path);
        for attached in disks.unwrap_or_default() {
            let disk_path = path_of(text(&attached["source"]));
            if let Ok(disk) = self.disks.get_mut(disk_path) {
                disk.detach(path);
            }
            if goes_too(disk_path, &attached) && self.user_of_disk(disk_path).is_none() {
                self.disks.remove(disk_path);
            }
        }
    }
}

impl Emulator {
    /// Cuts a running VM's power as Google does when it takes a Spot VM back, whether or not this
    /// one is a Spot VM. It is then stopped, or deleted if that is its termination action.
    ///
    /// `instance` is a VM's name or, where several have that name, its [path](crate::Resource::path).
    pub async fn preempt(&self, instance: &str) -> gcp_types::Result<()> {
        let vm = self.running_vm(instance)?;
        Ok(vm
            .terminate("compute.instances.preempted", PowerOff::Abrupt)
            .await?)
    }

    /// Cuts the power of a running VM, named as for [`preempt`](Self::preempt), as a failure of its
    /// host does. It is not started again.
    #[doc(hidden)]
    pub async fn fail_host(&self, instance: &str) -> gcp_types::Result<()> {
        let vm = self.running_vm(instance)?;
        Ok(vm
            .terminate("compute.instances.hostError", PowerOff::Abrupt)
            .await?)
    }

    /// Resets a running VM, named as for [`preempt`](Self::preempt): its connections break, and it
    /// boots again. Its status stays `RUNNING`.
    pub async fn reboot(&self, instance: &str) -> gcp_types::Result<()> {
        let (_turn, machine) = self.running_vm(instance)?.take_turn().await?;
        machine.reset().await
    }

    /// What was run on, and uploaded to, the latest VM of this name, even if it has been deleted.
    /// `None` if no such VM has booted.
    pub fn guest_activity(&self, instance: &str) -> Option<GuestActivity> {
        Some(
            self.shared
                .world()
                .compute
                .activity_by_name
                .get(instance)?
                .snapshot(),
        )
    }

    pub(in crate::compute) fn running_machine(&self, name: &str) -> gcp_types::Result<Machine> {
        Ok(self
            .running_vm(name)?
            .update(|instance| instance.machine())??)
    }

    fn running_vm(&self, wanted: &str) -> gcp_types::Result<Vm> {
        let state = &self.shared.world().compute;
        let is_running = |instance: &Instance| instance.status() == "RUNNING";
        let (_, instance) = state.instances.only_one("running VM", wanted, is_running)?;
        Ok(Vm::of(&self.shared, instance))
    }
}

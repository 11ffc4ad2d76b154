//! Makes a replica's handles, and gives each part those that it needs.

use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::events::EventQueue;
use crate::feeds::Feeds;
use crate::following::Following;
use crate::health::Probes;
use crate::leader::evictions::Evictor;
use crate::leader::leadership::Leadership;
use crate::leader::{driver::Driver, election::Candidacy, term::Term, writes::Writer};
use crate::metering::Metering;
use crate::metrics::scrapes::Scrapes;
use crate::metrics::{Metrics, quotas::QuotaMetrics, replica::ReplicaMetrics};
use crate::options::Options;
use crate::peer::{Courier, Peer};
use crate::policy::Policy;
use crate::protection::Protector;
use crate::quotas::grants::GrantStatuses;
use crate::quotas::served::ServedKinds;
use crate::quotas::{copies::Copies, managed::ManagedQuotas, reconciler::Reconciler, status::Statuses, store::Quotas};
use crate::registration::Registration;
use crate::settings::LiveSettings;
use crate::sidecars::Sidecars;
use crate::stop::Stop;
use crate::upkeep::alarms::Alarms;
use crate::upkeep::labels::Labeller;
use crate::upkeep::{checks::Checks, renewal::Renewal, repair::Repair};
use crate::webhooks::claims::{delete::DeleteWebhook, render::RenderWebhook, reserve::ClaimWebhooks};
use crate::webhooks::objects::ObjectWebhooks;
use crate::webhooks::settings::SettingsWebhook;
use crate::webhooks::sharing::SharingWebhook;
use crate::webhooks::{
    pods::PodWebhooks, quotas::QuotaWebhook, router::Router, server::WebhookServer, vmis::VmiWebhooks,
};
use tollgate_api::kinds::KINDS;
use tollgate_kube::Source;
use tollgate_kube::access::Site;
use tollgate_kube::installer::Installer;
use tollgate_kube::watches::Watches;

/// What `run` starts and stops.
pub struct Parts {
    pub watches: &'static Watches,
    pub feeds: &'static Feeds,
    pub following: &'static Following,
    pub renewal: &'static Renewal,
    pub sidecars: &'static Sidecars,
    pub webhooks: &'static WebhookServer,
    pub candidacy: &'static Candidacy,
    pub peer: &'static Peer,
    pub courier: &'static Courier,
    pub alarms: &'static Alarms,
    pub metering: &'static Metering,
    pub probes: Probes,
    pub settings: &'static LiveSettings,
    pub stop: &'static Stop,
}

/// A process is one replica, so its parts live as long as it does.
pub fn lasting<T>(part: T) -> &'static T {
    Box::leak(Box::new(part))
}

pub fn assemble(options: &'static Options, site: &'static Site, installer: Option<&'static dyn Installer>) -> Parts {
    let (cluster, own_namespace) = (&site.cluster, site.namespace.as_str());
    let rows = KINDS.iter().filter(|row| row.watched_for.is_some());
    let watches = lasting(Watches::new(rows.map(|row| (*row, Source::of_row(row, "", own_namespace)))));
    watches.matching(|_| true).iter().for_each(|watch| watch.abridge(true));
    let engine = lasting(SharedEngine::new(options.timing));
    let settings = lasting(LiveSettings::new(own_namespace));
    let credentials = lasting(Credentials::default());
    let registration = lasting(Registration::default());
    let checks = lasting(Checks::default());
    let counters = lasting(Counters::default());
    let events = lasting(EventQueue::default());
    let stop = lasting(Stop::default());
    let leadership = lasting(Leadership::default());

    let quotas = lasting(Quotas::new(engine));
    let served = lasting(ServedKinds::new(cluster, quotas));
    let sidecars = lasting(Sidecars::new(engine, watches));
    let courier = lasting(Courier::new(credentials, own_namespace));
    let peer = lasting(Peer::new(engine, stop, courier));
    let policy =
        lasting(Policy { engine, watches, settings, registration, own_namespace, stands_alone: installer.is_some() });
    let protector = lasting(Protector { cluster, engine, watches, settings, events, reviews: Default::default() });
    let labeller = Labeller { cluster, registration, quotas, namespaces: Default::default() };
    let repair = lasting(Repair { site, installer, credentials, settings, registration, policy, checks, labeller });
    let renewal =
        Renewal { site, installer, credentials, settings, registration, watches, checks, keys: Default::default() };
    let feeds = Feeds {
        own_namespace,
        engine,
        watches,
        settings,
        credentials,
        registration,
        checks,
        quotas,
        served,
        sidecars,
        events,
    };
    let feeds = lasting(feeds);
    let following = lasting(Following { cluster, engine, watches, feeds, policy, checks });

    let render = lasting(RenderWebhook { cluster, engine, settings, registration, counters });
    let quota_webhook = lasting(QuotaWebhook { cluster, engine, policy, served });
    let router = Router {
        settings: SettingsWebhook { site, watches, leadership },
        pods: PodWebhooks { cluster, engine, peer, sidecars, settings, credentials, counters },
        vmis: VmiWebhooks { peer, credentials },
        claims: ClaimWebhooks { engine, watches, peer, policy, settings, credentials, render },
        objects: ObjectWebhooks { watches, peer, policy },
        deletes: DeleteWebhook { cluster, engine, watches, protector, settings, credentials, counters },
        render,
        quotas: quota_webhook,
        sharing: SharingWebhook { cluster, quotas: quota_webhook },
    };

    let writer = Writer { cluster, engine, credentials, counters, events };
    let evictor = Evictor { cluster, engine, credentials, counters, events, lanes: Default::default() };
    let driver = Driver { cluster, engine, watches, sidecars, quotas, protector, events, writer, evictor };
    let reconciler = Reconciler {
        watches,
        quotas,
        policy,
        checks,
        served,
        managed: ManagedQuotas { cluster, engine, quotas, policy },
        statuses: Statuses { cluster, quotas, policy, served, events },
        grants: GrantStatuses { cluster, engine, quotas },
        copies: Copies { cluster, engine, quotas, policy },
    };
    let metering =
        lasting(Metering { cluster, engine, watches, settings, meter: Default::default(), stored: Default::default() });
    let term = Term {
        metering,
        cluster,
        engine,
        watches,
        peer,
        stop,
        drain: options.drain,
        leadership,
        sidecars,
        following,
        driver,
        reconciler,
        protector,
        repair,
        events,
    };

    let replica = ReplicaMetrics { engine, watches, credentials, settings, sidecars };
    let metrics = lasting(Metrics { counters, replica, quotas: QuotaMetrics { engine, quotas, policy } });
    let (scrapes, memory) = (Scrapes::new(cluster, metrics), Default::default());
    Parts {
        watches,
        feeds,
        following,
        renewal: lasting(renewal),
        sidecars,
        webhooks: lasting(WebhookServer { router, peer, credentials, counters, stop, leadership, scrapes, memory }),
        peer,
        courier,
        metering,
        alarms: lasting(Alarms { cluster, settings, credentials, leadership }),
        candidacy: lasting(Candidacy {
            options,
            site,
            engine,
            watches,
            settings,
            quotas,
            events,
            peer,
            stop,
            leadership,
            term,
        }),
        probes: Probes { engine, watches, settings, peer, repair, stop, metrics, was_registered: false.into() },
        settings,
        stop,
    }
}

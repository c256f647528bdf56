//! The commands that list connections. From 4.0 the server groups and cuts, so that the reply stays small.

use bson::{RawBson, RawDocumentBuf, rawdoc};

/// Pairs of application and address, applications beside those, and pairs of user and driver in a row.
pub(super) const MAX_ROWS: usize = 200;
pub(super) const MAX_APPLICATIONS: usize = 50;
pub(super) const MAX_LOGINS: usize = 8;
const MAX_TIME_MS: i32 = 3000;

/// Each login has the fields of a connection, under their own names.
pub fn group_command(is_router: bool) -> RawDocumentBuf {
    // A router adds its own version to what each of its clients has said, and passes all that on to the shards.
    let router = if is_router { RawBson::Null } else { "$clientMetadata.mongos.version".into() };
    // Only this stage sees every connection, so it does as little as it can.
    let by_login = rawdoc! { "connections": { "$sum": 1 }, "_id": {
        "appName": "$appName",
        "client": { "$rtrim": { "input": "$client", "chars": "0123456789" } },
        "user": "$effectiveUsers.user",
        "driver": "$clientMetadata.driver",
        "router": router,
    } };
    let by_row = rawdoc! {
        // A router's connection takes the name of whichever client it serves at the moment.
        "_id": { "appName": { "$cond": ["$_id.router", null, { "$ifNull": ["$_id.appName", null] }] }, "client": "$_id.client" },
        "connections": { "$sum": "$connections" },
        "logins": { "$push": {
            "connections": "$connections",
            "effectiveUsers": { "$map": { "input": "$_id.user", "in": { "user": "$$this" } } },
            "clientMetadata": { "driver": "$_id.driver", "mongos": { "version": "$_id.router" } },
        } },
    };
    let most = || rawdoc! { "$sort": { "connections": -1, "_id": 1 } };
    let sum = |key: Option<&str>| match key {
        Some(key) => rawdoc! { "$group": { "_id": key, "connections": { "$sum": "$connections" } } },
        None => rawdoc! { "$group": { "_id": null, "connections": { "$sum": "$connections" } } },
    };
    let lists = rawdoc! {
        "rows": [
            most(), { "$limit": MAX_ROWS as i32 },
            { "$addFields": { "logins": { "$slice": ["$logins", MAX_LOGINS as i32] } } },
        ],
        "applications": [sum(Some("$_id.appName")), most(), { "$limit": MAX_APPLICATIONS as i32 }],
        "all": [sum(None)],
    };
    rawdoc! {
        "aggregate": 1,
        "pipeline": [
            { "$currentOp": {
                "allUsers": true, "idleConnections": true, "idleSessions": false, "localOps": true, "truncateOps": true,
            } },
            { "$match": { "connectionId": { "$exists": true } } },
            { "$group": by_login }, most(), { "$group": by_row }, { "$facet": lists },
        ],
        "cursor": {},
        "maxTimeMS": MAX_TIME_MS,
    }
}

/// For 3.2 to 3.6, which send a document for each connection.
pub fn current_op_command() -> RawDocumentBuf {
    rawdoc! { "currentOp": 1, "$all": true }
}

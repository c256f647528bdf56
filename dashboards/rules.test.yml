# Run with: promtool test rules rules.test.yml
# Each rule has a server on which it must fire, and a lookalike on which it must not.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'mongodb_up{server="down", instance="one"}', values: 0x20 }
      - { series: 'mongodb_up{server="down", instance="two"}', values: 0x20 }
      - { series: 'mongodb_up{server="seen-by-one", instance="one"}', values: 0x20 }
      - { series: 'mongodb_up{server="seen-by-one", instance="two"}', values: 1x20 }

      - { series: 'mongodb_rs_members_state{server="a", rs_nm="headless", member_idx="a"}', values: 2x20 }
      - { series: 'mongodb_rs_members_state{server="a", rs_nm="headless", member_idx="b"}', values: 8x20 }
      - { series: 'mongodb_rs_members_state{server="c", rs_nm="whole", member_idx="c"}', values: 2x20 }
      - { series: 'mongodb_rs_members_state{server="c", rs_nm="whole", member_idx="d"}', values: 1x20 }

      - { series: 'mongodb_mongod_replset_member_replication_lag{server="p", set="rs", name="late", state="SECONDARY"}', values: 90x20 }
      - { series: 'mongodb_mongod_replset_member_replication_lag{server="p", set="rs", name="close", state="SECONDARY"}', values: 1x20 }
      - { series: 'mongodb_mongod_replset_member_replication_lag{server="late", set="rs", name="close", state="SECONDARY"}', values: 90x20 }

      - { series: 'mongodb_mongod_replset_oplog_head_timestamp{server="short"}', values: 3600+60x20 }
      - { series: 'mongodb_mongod_replset_oplog_tail_timestamp{server="short"}', values: 0+60x20 }
      - { series: 'mongodb_mongod_replset_oplog_head_timestamp{server="new"}', values: 3600+60x20 }
      - { series: 'mongodb_mongod_replset_oplog_tail_timestamp{server="new"}', values: 0x20 }

      - { series: 'mongodb_connections{server="crowded", state="current"}', values: 90x20 }
      - { series: 'mongodb_connections{server="crowded", state="available"}', values: 10x20 }
      - { series: 'mongodb_connections{server="roomy", state="current"}', values: 900x20 }
      - { series: 'mongodb_connections{server="roomy", state="available"}', values: 900x20 }

      - { series: 'mongodb_ss_wt_concurrentTransactions_queueLength{server="queued", txn_rw="read"}', values: 9x20 }
      - { series: 'mongodb_ss_wt_concurrentTransactions_queueLength{server="busy", txn_rw="read"}', values: 0x20 }
      - { series: 'mongodb_ss_wt_concurrentTransactions_available{server="busy", txn_rw="read"}', values: 0x20 }
      - { series: 'mongodb_ss_wt_concurrentTransactions_available{server="older", txn_rw="write"}', values: 0x20 }

      - { series: 'mongodb_mongod_wiredtiger_cache_bytes{server="dirty", type="dirty"}', values: 20x20 }
      - { series: 'mongodb_mongod_wiredtiger_cache_max_bytes{server="dirty"}', values: 100x20 }
      - { series: 'mongodb_mongod_wiredtiger_cache_bytes{server="warm", type="total"}', values: 80x20 }
      - { series: 'mongodb_mongod_wiredtiger_cache_max_bytes{server="warm"}', values: 100x20 }

      - { series: 'mongodb_dbstats_fsUsedSize{server="full", database="shop"}', values: 95x20 }
      - { series: 'mongodb_dbstats_fsTotalSize{server="full", database="shop"}', values: 100x20 }
      - { series: 'mongodb_dbstats_fsUsedSize{server="half", database="shop"}', values: 50x20 }
      - { series: 'mongodb_dbstats_fsTotalSize{server="half", database="shop"}', values: 100x20 }

      - { series: 'leafwatch_shape_operation_seconds_total{server="s", namespace="shop.orders", operation="find", shape="{ a: ? }"}', values: 0+30x20 }
      - { series: 'leafwatch_shape_operation_seconds_total{server="s", namespace="shop.orders", operation="find", shape="{ b: ? }"}', values: 0+1x20 }

      - { series: 'leafwatch_log_in_sight{server="seen-by-one"}', values: 0x20 }
      - { series: 'leafwatch_log_in_sight{server="down"}', values: 0x20 }
      - { series: 'leafwatch_log_in_sight{server="arbiter"}', values: 0x20 }
      - { series: 'mongodb_up{server="arbiter"}', values: 1x20 }
      - { series: 'mongodb_mongod_replset_my_state{server="arbiter"}', values: 7x20 }

    alert_rule_test:
      - alertname: MongoDBDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, server: down }
            exp_annotations: { summary: "down does not answer, or refuses the login." }
      - alertname: MongoDBNoPrimary
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, set: headless, rs_nm: headless }
            exp_annotations: { summary: "headless has no primary, so it takes no writes." }
      - alertname: MongoDBReplicationLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, set: rs, name: late }
            exp_annotations: { summary: "late of rs is 1m 30s behind." }
      - alertname: MongoDBOplogWindowShort
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: short }
            exp_annotations: { summary: "The oplog of short holds only 1h 0m 0s. Enlarge it with replSetResizeOplog." }
      - alertname: MongoDBConnectionsNearLimit
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: crowded }
            exp_annotations: { summary: "crowded has used 90% of its connections." }
      - alertname: MongoDBTicketQueue
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: queued, txn_rw: read }
            exp_annotations: { summary: "Operations on queued are queueing for read tickets." }
          - exp_labels: { severity: warning, server: older, txn_rw: write }
            exp_annotations: { summary: "Operations on older are queueing for write tickets." }
      - alertname: MongoDBCachePressure
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: dirty }
            exp_annotations: { summary: "20% of the cache on dirty is dirty: its disk is not keeping up." }
      - alertname: MongoDBDiskNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: full }
            exp_annotations: { summary: "The data disk of full is 95% full." }
      - alertname: MongoDBSlowShape
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: s, namespace: shop.orders, operation: find, shape: "{ a: ? }" }
            exp_annotations: { summary: "Slow find on shop.orders takes 50% of the time on s." }
      - alertname: LeafwatchLogOutOfSight
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, server: seen-by-one }
            exp_annotations: { summary: "The slow operations of seen-by-one are not seen. leafwatch doctor says why." }

package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/preflight"
	"github.com/ctcast/ctcast/producer/internal/topics"
)

// topicUse is a topic, and what the pipeline does with it.
type topicUse struct {
	spec    kafka.TopicSpec
	needs   []kmsg.ACLOperation
	ofTable bool
	// config is the table's topic-config.
	config map[string]string
}

func topicUses(p *preflight.Pipeline, selected []*candidate) []topicUse {
	all := []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs}
	var uses []topicUse
	for _, spec := range p.Topics.Own {
		needs := []kmsg.ACLOperation{kmsg.ACLOperationWrite}
		switch spec.Name {
		case offsets.Topic(p.Name):
			needs = all
		case offsets.RequestsTopic(p.Name):
			needs = []kmsg.ACLOperation{kmsg.ACLOperationRead}
		}
		uses = append(uses, topicUse{spec: spec, needs: needs})
	}
	var specs []kafka.TopicSpec
	configs := map[string]map[string]string{}
	for _, k := range selected {
		if k.Table.IsOutbox() {
			for _, route := range k.Table.Topics() {
				uses = append(uses, topicUse{spec: p.Topics.RouteSpec(k.Table, route), needs: all})
			}
			continue
		}
		spec := p.Topics.Spec(k.Table, k.readable == nil || k.readable.Keyed())
		specs, configs[spec.Name] = append(specs, spec), p.Topics.ConfigOf(k.Table)
	}
	for _, spec := range topics.OneForEachTopic(specs) {
		uses = append(uses, topicUse{spec: spec, needs: all, ofTable: true, config: configs[spec.Name]})
	}
	return uses
}

// cluster finds what a run would learn of Kafka only by creating topics, starting transactions or writing.
type cluster struct {
	client             *kgo.Client
	report             *report
	pipeline           *preflight.Pipeline
	transactionTimeout time.Duration
}

func (c cluster) check(ctx context.Context, uses []topicUse) {
	specs := make([]kafka.TopicSpec, len(uses))
	for i, use := range uses {
		specs[i] = use.spec
	}
	standings, brokers, err := kafka.Inspect(ctx, c.client, specs...)
	if err != nil {
		c.report.fail(kafkaCheck, "", err)
		return
	}
	defaults, err := kafka.BrokerConfigs(ctx, c.client)
	if err != nil {
		c.report.skip(transactionsCheck, "the brokers' settings for transactions and new topics cannot be read: "+err.Error(),
			"to have them checked, give the Kafka login the ACL DescribeConfigs on the cluster")
	} else {
		c.checkTransactionSettings(ctx, defaults, brokers)
	}
	for _, use := range uses {
		standing := standings[use.spec.Name]
		if !c.checkAccess(use, standing) {
			continue
		}
		var configs map[string]string
		if standing.Exists {
			// Where a run needs the settings, the lack of that right has been reported.
			configs, err = kafka.Configs(ctx, c.client, use.spec.Name)
			if err == nil && use.ofTable {
				c.checkTopicSettings(use, configs)
			}
		} else {
			c.checkTuning(use.spec.Name, standing.Refused)
			configs = overlay(defaults, use.spec.Configs)
		}
		c.checkReplicas(use.spec.Name, standing, configs, brokers)
	}
	c.report.pass(topicsCheck, "all %d topics exist or can be created", len(uses))
	c.checkTransactionalID(ctx)
}

// checkAccess reports whether the topic exists or could.
func (c cluster) checkAccess(use topicUse, standing kafka.Standing) bool {
	name := use.spec.Name
	allow := func(operations []kmsg.ACLOperation) string {
		names := make([]string, len(operations))
		for i, operation := range operations {
			names[i] = aclName(operation)
		}
		return fmt.Sprintf("give it the ACLs %s on this topic", strings.Join(names, ", "))
	}
	const orOrder = "; in place of Create, order the topic as listed"
	lacking := standing.Lacks(use.needs...)
	switch {
	case kafka.Denied(standing.Err) && !standing.RightsKnown():
		c.report.problem(aclsCheck, name, "the Kafka login may not use the topic", allow(use.needs)+", and Create unless it exists"+orOrder)
	case kafka.Denied(standing.Err):
		c.report.problem(aclsCheck, name, "the topic does not exist, and the Kafka login may not create it", allow(append(lacking, kmsg.ACLOperationCreate))+orOrder)
	case len(lacking) > 0:
		c.report.problem(aclsCheck, name, "the Kafka login lacks rights that the pipeline needs", allow(lacking))
	case standing.Err == nil && !standing.RightsKnown():
		c.report.skip(aclsCheck, "the cluster does not tell what the login may do with every topic", "")
	}
	_, throttled := errors.AsType[*kafka.ThrottledError](standing.Err)
	switch {
	case throttled:
		c.report.skip(topicsCheck, "some topics were not tested, as Kafka throttles their creation; in a run their tables wait their turn", "")
	case standing.Err != nil && !kafka.Denied(standing.Err):
		c.report.problem(topicsCheck, name, "the cluster refuses the topic: "+standing.Err.Error(), use.spec.Explain(standing.Err))
	}
	if kafka.Refused(standing.Err) {
		c.report.orders = append(c.report.orders, orderOf(use.spec))
	}
	return standing.Err == nil
}

// checkTuning warns of what a new topic would do without.
func (c cluster) checkTuning(topic string, refused []kafka.Tuning) {
	for _, tuning := range refused {
		// Hosted clusters refuse this one because they never allow such elections. A run says so if one does.
		if tuning.Name != kafka.UncleanElection {
			c.report.warn(topicsCheck, topic, fmt.Sprintf("the cluster refuses %s, so the topic will do without it: %s", tuning, tuning.Cost), "")
		}
	}
}

func overlay(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

// aclName spells DESCRIBE_CONFIGS as kafka-acls does: DescribeConfigs.
func aclName(operation kmsg.ACLOperation) (name string) {
	for word := range strings.SplitSeq(operation.String(), "_") {
		name += word[:1] + strings.ToLower(word[1:])
	}
	return name
}

// checkTopicSettings compares a table's topic with the one that a run would create.
func (c cluster) checkTopicSettings(use topicUse, configs map[string]string) {
	name, wantedLimit := use.spec.Name, c.pipeline.Topics.MaxMessageBytes
	for _, risk := range topics.Risks(configs, use.spec.Configs["cleanup.policy"] == "compact") {
		c.report.warn(topicsCheck, name, risk.Cause, risk.Remedy)
	}
	for _, setting := range slices.Sorted(maps.Keys(use.config)) {
		if wanted := use.spec.Configs[setting]; !strings.EqualFold(configs[setting], wanted) {
			c.report.warn(topicsCheck, name, fmt.Sprintf("its %s is %q, as topic-config applies only to new topics", setting, configs[setting]),
				fmt.Sprintf("set %s=%s", setting, wanted))
		}
	}
	limit, err := strconv.Atoi(configs["max.message.bytes"])
	if err == nil && limit < wantedLimit && use.config["max.message.bytes"] == "" {
		c.report.warn(topicsCheck, name, fmt.Sprintf("it takes records of %d bytes, as --max-message-bytes applies only to new topics", limit),
			fmt.Sprintf("set max.message.bytes=%d", wantedLimit))
	}
}

func (c cluster) checkReplicas(name string, standing kafka.Standing, configs map[string]string, brokers int) {
	needed, _ := strconv.Atoi(configs["min.insync.replicas"])
	const safeReplicas = 3
	switch {
	case standing.Replicas == 0:
	case standing.InSync < min(needed, standing.Replicas):
		c.report.problem(topicsCheck, name, fmt.Sprintf("a partition has %d replicas in sync and min.insync.replicas is %d, so writes are refused", standing.InSync, needed),
			"bring its brokers back")
	case needed > standing.Replicas:
		c.report.warn(topicsCheck, name, fmt.Sprintf("min.insync.replicas is %d but the replication factor is %d, for which some brokers refuse every write", needed, standing.Replicas),
			"lower the one, or raise the other (--replication-factor, for a new topic)")
	case brokers >= safeReplicas && (standing.Replicas == 1 || needed == 1):
		c.report.warn(topicsCheck, name, "a write may be acknowledged by one broker alone, whose loss would then lose committed records",
			"use a replication factor of 3 (--replication-factor, for a new topic) and min.insync.replicas=2")
	}
}

func (c cluster) checkTransactionSettings(ctx context.Context, configs map[string]string, brokers int) {
	if most, err := strconv.ParseInt(configs["transaction.max.timeout.ms"], 10, 64); err == nil && c.transactionTimeout.Milliseconds() > most {
		c.report.problem(transactionsCheck, "", fmt.Sprintf("--transaction-timeout is %v, over the brokers' transaction.max.timeout.ms of %d", c.transactionTimeout, most),
			"lower the one, or raise the other")
	}
	// The setting counts only until the log exists.
	const log, setting = "__transaction_state", "transaction.state.log.replication.factor"
	if needed, _ := strconv.Atoi(configs[setting]); needed > brokers {
		if described, err := kafka.Describe(ctx, c.client, log); err == nil && !described[log].Exists && described[log].Err == nil {
			c.report.problem(transactionsCheck, "", fmt.Sprintf("%s is %d, but %d brokers are running, so no transaction can start", setting, needed, brokers),
				"start more brokers, or lower that setting and transaction.state.log.min.isr")
		}
	}
	c.report.pass(transactionsCheck, "the brokers' settings allow the pipeline's transactions")
}

func (c cluster) checkTransactionalID(ctx context.Context) {
	id := commit.TransactionalID(c.pipeline.Name)
	switch err := kafka.DescribeTransactionalID(ctx, c.client, id); {
	case kafka.Denied(err):
		c.report.problem(aclsCheck, id, "the Kafka login may not use the transactional id", "give it the ACL Write on this transactional id")
	case kafka.WithoutACLs(ctx, c.client, id):
		c.report.pass(aclsCheck, "the cluster has no ACLs")
	default:
		c.report.pass(aclsCheck, "the Kafka login has its rights on every topic")
		c.report.skip(aclsCheck, fmt.Sprintf("the ACL Write on transactional id %s cannot be tested without stopping a running pipeline", id), "")
	}
}

package producer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/source"
)

// CheckResult is the outcome of Check.
type CheckResult struct {
	Findings []source.Finding
	// Topics are those that no other pipeline may use.
	Topics []string
}

// Check reports what would keep Run from starting or would hold a table, and
// what else its operator should know. It goes on past a part that cannot be
// reached, changes nothing and fences no one. It fails only for settings that
// are wrong in themselves, or when ctx ends.
func Check(ctx context.Context, src source.Source, cfg Config) (CheckResult, error) {
	cfg.Logger = slog.New(slog.DiscardHandler)
	p, err := newPipeline(src, cfg)
	if err != nil {
		return CheckResult{}, err
	}
	c := &checkup{session: &session{pipeline: p, limits: &topicLimits{}, touched: map[*table]bool{}}}
	c.reach(ctx)
	if c.client != nil {
		defer c.client.Close()
		c.loadState(ctx)
	}
	selected := c.selectTables(ctx)
	c.checkCluster(ctx, selected)
	c.rehearse(ctx, selected)
	c.inspectSource(ctx, selected)
	result := CheckResult{Findings: c.findings}
	for _, use := range c.topicUses(selected) {
		if use.spec.Name != c.cfg.heartbeatTopic() {
			result.Topics = append(result.Topics, use.spec.Name)
		}
	}
	return result, ctx.Err()
}

// checkup is a session without a transactional id or a committer. It puts the
// tables through the steps that a real one would, so that the two agree.
type checkup struct {
	*session
	findings []source.Finding

	// reached says that the source answers, and listed that captured is complete.
	reached, listed bool
	// disabled says that the database answers, but captures nothing yet.
	disabled bool
	// stateKnown says that tables are all that the pipeline has published.
	stateKnown, firstRun bool
	registry             *dryRegistry
}

// The names of checks.
const (
	sourceCheck       = "source"
	tablesCheck       = "tables"
	captureCheck      = "capture"
	retentionCheck    = "retention"
	kafkaCheck        = "kafka"
	stateCheck        = "state"
	topicsCheck       = "topics"
	aclsCheck         = "acls"
	transactionsCheck = "transactions"
	registryCheck     = "registry"
)

// add takes each finding once.
func (c *checkup) add(f source.Finding) {
	if !slices.Contains(c.findings, f) {
		c.findings = append(c.findings, f)
	}
}

// fail reports an error, whose text has its remedy.
func (c *checkup) fail(check, subject string, err error) {
	c.add(source.Finding{Level: source.LevelProblem, Check: check, Subject: subject, Cause: err.Error()})
}

func (c *checkup) problem(check, subject, cause, remedy string) {
	c.add(source.Finding{Level: source.LevelProblem, Check: check, Subject: subject, Cause: cause, Remedy: remedy})
}

func (c *checkup) warn(check, subject, cause, remedy string) {
	c.add(source.Finding{Level: source.LevelWarning, Check: check, Subject: subject, Cause: cause, Remedy: remedy})
}

func (c *checkup) skip(check, cause, remedy string) {
	c.add(source.Finding{Level: source.LevelUnavailable, Check: check, Cause: cause, Remedy: remedy})
}

// pass reports a check that has found nothing else.
func (c *checkup) pass(check, format string, args ...any) {
	if !slices.ContainsFunc(c.findings, func(f source.Finding) bool { return f.Check == check }) {
		c.add(source.Finding{Level: source.LevelOK, Check: check, Cause: fmt.Sprintf(format, args...)})
	}
}

// reach tries all three systems at once, as each may take its whole timeout.
func (c *checkup) reach(ctx context.Context) {
	var kafkaErr, registryErr error
	var group errgroup.Group
	group.Go(func() error {
		c.client, kafkaErr = kafka.Connect(ctx, c.cfg.Kafka)
		return nil
	})
	group.Go(func() error {
		registryErr = c.cfg.pingRegistry(ctx)
		return nil
	})
	c.listTables(ctx)
	_ = group.Wait() // each keeps its own error
	if kafkaErr != nil {
		c.fail(kafkaCheck, "", kafkaErr)
		c.skip(topicsCheck, "the pipeline's state, topics, ACLs and transactions were not checked, as Kafka cannot be reached", "")
	}
	c.pass(kafkaCheck, "Kafka answers")
	if registryErr != nil {
		c.fail(registryCheck, "", registryErr)
	}
	c.registry = newDryRegistry(c.cfg.Registry, registryErr == nil)
}

func (c *checkup) loadState(ctx context.Context) {
	for _, err := range statelog.CheckTopics(ctx, c.client, c.cfg.Name) {
		c.fail(stateCheck, "", err)
	}
	stored, err := statelog.Read(ctx, c.cfg.Kafka, c.cfg.Name)
	if errors.Is(err, statelog.ErrNoState) {
		c.stateKnown, c.firstRun = true, true
		c.pass(stateCheck, "pipeline %q has not run yet", c.cfg.Name)
		return
	}
	if err == nil && !c.reached {
		c.skip(stateCheck, fmt.Sprintf("pipeline %q has state, which could not be compared with the source", c.cfg.Name), "")
		return
	}
	if err == nil {
		err = c.restore(stored)
	}
	if c.stateKnown = err == nil; err != nil {
		c.fail(stateCheck, "", err)
		return
	}
	c.confirmHistory(ctx)
	c.pass(stateCheck, "pipeline %q belongs to this database", c.cfg.Name)
}

func (c *checkup) confirmHistory(ctx context.Context) {
	if !c.listed || c.oneLog == nil {
		return
	}
	switch err := c.oneLog.Confirm(ctx, c.state.Mark); {
	case err == nil:
	case !errors.Is(err, source.ErrDiverged):
		c.fail(stateCheck, "", err)
	case c.cfg.SnapshotOnGap:
		c.warn(stateCheck, "", err.Error()+"; every table will be loaded again, as --on-gap snapshot asks", "")
	default:
		c.problem(stateCheck, "", err.Error(), "if --source is right, run "+command("snapshot", "*")+" to load the tables again")
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/consumer/audit"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer"
)

func (a *app) auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit [TABLE...]",
		Short: "Compare the source with the topics or a replay target",
		Long: `Compare some tables, or all, with their topics or with a target of replay, while
writes continue. Name the missing, extra and different keys, and the columns
that differ. Changes in flight do not count. Tables without a key are skipped.

The exit code is 3 if anything differs, even if --repair then mended it, or if a
table's audit could not be finished.`,
		Example: `  ctcast audit --config ctcast.yaml
  ctcast audit dbo.orders --repair --config ctcast.yaml
  ctcast audit 'sales.*' --against 'postgres://ctcast@warehouse/shop' --json --config ctcast.yaml`,
		RunE: a.action(func(ctx context.Context, tables []string) error {
			return a.withSource(ctx, tables, a.audit)
		}, "source", "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Audit, config.Naming, config.Report, config.Source)
	a.settings.BorrowFlags(command.Flags(), "catch-up-timeout", "hash-key", "hash-key-file", "hash-salt", "hash-salt-file", "invalid-text")
	return command
}

func (a *app) audit(ctx context.Context, database database, state *offsets.State, tables []offsets.Table) (err error) {
	s := a.settings
	registry, err := a.registry()
	if err != nil {
		return err
	}
	display := a.startProgress("audit progress")
	defer display.Stop()
	options := audit.Options{
		Source: database, Kafka: a.kafka(), Schemas: registry, Pipeline: s.Pipeline.Name, Logger: display.Logger(),
		Progress: func(p audit.Progress) {
			display.Report(producer.LoadProgress{Table: fmt.Sprintf("%s (%s)", p.Table, p.Side), Rows: p.Rows, Estimate: p.Estimate, Done: p.Done})
		},
		Secrets: pseudonym.Secrets{Key: s.Pipeline.HashKey, Salts: s.Pipeline.HashSalt},
		Naming:  s.Replay.Naming, MaxKeys: s.Audit.MaxKeys, FenceTimeout: s.Pipeline.CatchUpTimeout, LagTimeout: s.Audit.LagTimeout,
	}
	report := &auditReport{Pipeline: s.Pipeline.Name, Against: "topics", Tables: []audit.Result{}}
	if s.Audit.Against != "" {
		if err := checkTargetExists(s.Audit.Against); err != nil {
			return err
		}
		var store target.Target
		store, err = a.openTarget(ctx, s.Audit.Against)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, store.Close()) }()
		options.Target = store
		options.ReplaceInvalidText = s.Pipeline.ReplaceInvalidText
		report.Against = "target"
	}
	if s.Audit.Repair {
		options.Repair = (&repairer{app: a, before: state.Pipeline}).repair
	}
	err = audit.Run(ctx, options, tables, func(result audit.Result) error {
		report.Tables = append(report.Tables, result)
		if s.JSON {
			return nil
		}
		display.Redraw()
		return writeAudited(a.Stdout, result, report.Against)
	})
	if err != nil {
		return err
	}
	display.Redraw()
	if s.JSON {
		err = a.printJSON(report)
	} else {
		_, err = fmt.Fprintf(a.Stdout, "\n%s\n", report.total())
	}
	if err != nil {
		return err
	}
	return report.verdict()
}

// repairer sends one request at a time, since the state keeps only the last refusal.
type repairer struct {
	app    *app
	before offsets.Pipeline
	// unanswered says that no pipeline carried out the last request, so that waiting is futile.
	unanswered bool
}

func (r *repairer) repair(ctx context.Context, tableID string, keys [][]byte) (done bool, _ error) {
	offset, err := offsets.Send(ctx, r.app.kafka(), r.app.settings.Pipeline.Name, offsets.Request{Action: offsets.Repair, Topics: []string{tableID}, Keys: keys})
	if err != nil || r.unanswered {
		return false, err
	}
	after, taken := r.app.awaitRequest(ctx, offset, r.before, r.app.settings.Audit.LagTimeout)
	r.unanswered = !taken
	if after.Refused != nil && after.Refused.Offset == offset {
		return false, fmt.Errorf("the pipeline refused the request: %s", after.Refused.Reason)
	}
	return taken, nil
}

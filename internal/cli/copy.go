package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
)

func (a *app) acceptCopyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "accept-copy TABLE...",
		Short: "Continue in topics that were copied to another cluster",
		Long: `Continue in copies of the tables' topics, as after a move to another cluster, with
no event repeated or skipped. Stop the pipeline, let the copying finish, and stop
that too. Each topic is read whole, and accepted only if it ends with the events
that were published last and shows none missing or repeated.` + requestHelp,
		Example: `  ctcast offsets accept-copy '*' --dry-run --brokers new-kafka:9092
  ctcast offsets accept-copy '*' --config ctcast.yaml`,
		Args: someTables,
		RunE: a.action(a.acceptCopies, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Request)
	return command
}

// acceptCopies accepts the complete copies, and then fails for the others.
func (a *app) acceptCopies(ctx context.Context, patterns []string) error {
	state, tables, err := a.readTables(ctx, patterns)
	if err != nil {
		return err
	}
	client, err := kafka.Connect(ctx, a.kafka())
	if err != nil {
		return err
	}
	defer client.Close()
	cluster := topicend.Cluster{Client: client}
	var copies []offsets.Table
	var refusals []error
	for _, table := range tables {
		isCopy, err := a.checkCopies(ctx, cluster, state, &table)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && table.IsOutbox():
			refusals = append(refusals, fmt.Errorf("outbox %q is not accepted: %w; copy its topics again, or go on without what they lack with `ctcast snapshot`", table.Name, err))
		case err != nil:
			refusals = append(refusals, fmt.Errorf("table %q is not accepted: %w; copy its topic again, or load it again with `ctcast snapshot`", table.Name, err))
		case isCopy:
			copies = append(copies, table)
		}
	}
	switch {
	case len(copies) > 0:
		err = a.requestFor(ctx, state, copies, offsets.Request{Action: offsets.AcceptCopy})
	case len(refusals) == 0:
		_, err = fmt.Fprintln(a.Stdout, "Nothing to do: the topics are the ones that the pipeline writes.")
	}
	return errors.Join(append(refusals, err)...)
}

// checkCopies reports whether any of a table's topics is a copy, and fails unless each is whole.
func (a *app) checkCopies(ctx context.Context, cluster topicend.Cluster, state *offsets.State, table *offsets.Table) (anyCopy bool, _ error) {
	for _, topic := range table.Topics() {
		part := table
		if table.IsOutbox() {
			part = table.PartIn(topic)
		}
		if part.TopicID == "" {
			continue
		}
		isCopy, err := cluster.CheckCopy(ctx, a.settings.Pipeline.Name, topicend.EvidenceOf(state, part))
		if err != nil {
			return false, err
		}
		anyCopy = anyCopy || isCopy
	}
	return anyCopy, nil
}

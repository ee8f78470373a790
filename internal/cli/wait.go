package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/consumer/wait"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

func (a *app) waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait [TABLE...]",
		Short: "Wait until everything committed so far is in the topics",
		Long: `Wait until the topics of some tables, or of all, have every change that was
committed in the source before this call. It asks the running pipeline through
Kafka, and needs no access to the database.

With --json, print the offset up to which each partition must be read.

The exit code is 3 after --timeout, or if one of the tables is held or paused.`,
		Example: `  ctcast wait --brokers kafka:9092 --name shop
  ctcast wait dbo.orders --consumer-group billing --timeout 2m --config ctcast.yaml
  ctcast wait 'sales.*' --json --config ctcast.yaml > offsets.json`,
		RunE: a.action(a.wait, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.Wait, config.Report)
	return command
}

func (a *app) wait(ctx context.Context, tables []string) error {
	s := a.settings
	result, err := wait.Run(ctx, wait.Options{
		Kafka: a.kafka(), Pipeline: s.Pipeline.Name, Tables: tables,
		Group: s.WaitFor.ConsumerGroup, Timeout: s.WaitFor.Timeout, Logger: a.logger(a.Stderr),
	})
	switch {
	case errors.Is(err, wait.ErrIncomplete):
		return source.Errorf(producer.ErrIncomplete, "%w", err)
	case err != nil:
		return err
	case s.JSON:
		return a.printJSON(result)
	}
	where := "is in Kafka"
	if group := s.WaitFor.ConsumerGroup; group != "" {
		where = fmt.Sprintf("has been consumed by group %q", group)
	}
	_, err = fmt.Fprintf(a.Stdout, "Everything committed to %s before this call %s.\n", english.Plural(len(result.Tables), "table", ""), where)
	return err
}

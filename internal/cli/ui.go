package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/console"
	"github.com/ctcast/ctcast/internal/consumer/tail"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
)

func (a *app) uiCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ui",
		Short: "Look at pipelines, tables and rows in a browser",
		Long: `Serve a read-only web console, and print its address. It reads only Kafka and
the registry, and disturbs no running pipeline.

It shows the pipelines of the --config file, or the one that --name gives. If
the settings have neither a name nor a source, it shows all on the brokers.

The console shows row values. So it listens only on 127.0.0.1, and needs the
token in the printed address. From another machine, use ssh -L.`,
		Example: `  ctcast ui --brokers kafka:9092 --registry http://registry:8081
  ctcast ui --config ctcast.yaml --port 9465`,
		Args: NoArgs,
		RunE: a.actionOnAll(a.ui, "brokers"),
	}
	a.settings.AddFlags(command.Flags(), config.UI)
	return command
}

func (a *app) ui(ctx context.Context) (err error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(a.settings.Monitor.UIPort)))
	if err != nil {
		return fmt.Errorf("cannot serve the console: %w; give --port another port, or leave it out", err)
	}
	survey := &kafkaSurvey{survey: a.newSurvey()}
	survey.isFleet = true // so a pipeline's damaged state is shown, and ends nothing
	defer func() { err = errors.Join(err, survey.close()) }()
	flags := []string{"--brokers", strings.Join(a.settings.Brokers, ",")}
	if file := a.settings.File(); file != "" {
		flags = []string{"--config", file}
	}
	c := console.New(console.Config{
		Survey: survey.take, Kafka: a.kafka(), Registry: a.registryOf, Flags: flags, Logger: a.logger(a.Stderr),
	})
	if _, err := fmt.Fprintln(a.Stdout, c.URL(listener)); err != nil {
		return errors.Join(err, listener.Close())
	}
	a.logger(a.Stderr).Info("the console is at the address above; Ctrl-C stops it")
	return c.Serve(ctx, listener)
}

func (a *app) registryOf(pipeline string) (_ tail.Registry, err error) {
	settings := a.settings.EntryOf(pipeline)
	if settings == nil {
		return nil, fmt.Errorf("the settings have no pipeline %.100q", pipeline)
	}
	if databases := settings.Databases; databases != nil {
		settings, err = databases.Settings(databases.DatabaseOf(pipeline))
		if err != nil {
			return nil, err
		}
	}
	return a.with(settings).registry()
}

// kafkaSurvey is a survey that asks no database. It finds the pipelines that the settings do not name by their topics.
type kafkaSurvey struct {
	*survey
	listed   []*observer
	listedAt time.Time
}

func (s *kafkaSurvey) take(ctx context.Context) ([]status.Pipeline, error) {
	// A large cluster has many topics to list.
	const listInterval = 10 * time.Second
	s.connect(ctx)
	var listErr error
	if len(s.listed) == 0 || time.Since(s.listedAt) > listInterval {
		listErr = s.list(ctx)
	}
	pipelines, err := s.observeAll(ctx, s.listed)
	if err := cmp.Or(s.kafkaError, listErr, err); err != nil {
		return pipelines, errors.New(config.HideSecrets(err.Error()))
	}
	return pipelines, nil
}

// list keeps the pipelines that it found before, if Kafka does not answer.
func (s *kafkaSurvey) list(ctx context.Context) error {
	settings := s.app.settings
	var names []string
	for _, entry := range settings.Pipelines() {
		if entry.Databases == nil && !settings.NamesNoPipeline() {
			names = append(names, entry.Pipeline.Name)
		}
	}
	if allNamed := len(names) == len(settings.Pipelines()); !allNamed && s.client != nil {
		stored, err := statelog.List(ctx, s.client)
		if err != nil {
			return err
		}
		for _, pipeline := range stored {
			if pipeline.HasRequests && settings.EntryOf(pipeline.Name) != nil {
				names = append(names, pipeline.Name)
			}
		}
		s.listedAt = time.Now()
	}
	tightenHeap(len(names))
	before := s.observers
	s.observers, s.listed = map[string]*observer{}, nil
	for _, name := range names {
		if s.observers[name] == nil {
			s.observers[name] = cmp.Or(before[name], &observer{name: name, app: s.app, survey: s.survey})
			s.listed = append(s.listed, s.observers[name])
		}
	}
	return nil
}

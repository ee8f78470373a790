package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/cli/connectorconfig"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// movedKeys is the value of --accept for the takeover's check of keys.
const movedKeys = "moved-keys"

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import-debezium FILE-OR-URL...",
		Short: "Take over the topics of a stopped Debezium connector",
		Long: `Translate the configuration of a Debezium SQL Server connector into a file for
--config, and give a new pipeline the state with which ` + "`ctcast run`" + ` continues the
connector's topics: nothing is loaded again, lost or repeated, and every key keeps
its bytes and its partition. The configuration is Kafka Connect's JSON, a properties
file, Strimzi's YAML, or the URL of Connect's REST API.

Stop the connector first. --source, --brokers, --registry and --name replace what
its configuration says. No password is printed or written.

With --offline, it takes many files or URLs, and only says for each connector what
would change. The exit code is then 3 if one is blocked.`,
		Example: `  ctcast import-debezium --offline connectors/*.yaml http://connect:8083
  ctcast import-debezium shop.json --worker connect-distributed.properties --dry-run
  ctcast import-debezium shop.json --worker connect-distributed.properties --output shop.yaml
  ctcast run --config shop.yaml`,
	}
	command.RunE = a.bareAction(func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 0:
			return usagef("name a file with the connector's configuration, or its URL in Kafka Connect")
		case a.settings.Import.Offline:
			return a.assessConnectors(ctx, args)
		case len(args) > 1:
			return usagef("name one file or URL; only --offline takes several")
		}
		return a.importConnector(ctx, args[0], command.Flags().Changed("name"))
	})
	a.settings.AddFlags(command.Flags(), config.Import)
	a.settings.BorrowFlags(command.Flags(), "dry-run", "debezium-version", "null-as-default", "time-overflow")
	a.settings.AddFlags(command.Flags(), config.Report, config.Source)
	return command
}

func (a *app) importConnector(ctx context.Context, argument string, named bool) (err error) {
	s := a.settings
	path := connectorconfig.Shown(argument)
	connector, err := a.readConnector(ctx, argument)
	if err != nil {
		return err
	}
	conn, err := connector.Connection(connectorconfig.Connection{
		Source: s.Source.URL, Password: s.Source.Password, Brokers: s.Brokers, Registry: s.Registry,
		OtherLogin: s.SQLServer.Auth+s.SQLServer.Keytab+s.SQLServer.TokenFile+s.SQLServer.ClientCert != "",
	})
	if err != nil {
		return usagef("%s: %w", path, err)
	}
	if err := a.connectAs(connector, conn); err != nil {
		return usagef("%s: %w", path, err)
	}
	login := s.SQLServerConnection()
	login.URL = conn.Source
	login.Password = conn.Password
	login.Logger = a.logger(a.Stderr)
	database, err := sqlserver.New(login)
	if err != nil {
		return UsageError(err)
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	described, err := database.Describe(ctx)
	if err != nil {
		return err
	}
	captured, err := database.Tables(ctx)
	if err != nil {
		return err
	}
	name := s.Pipeline.Name
	if !named && name == producer.Defaults().Name {
		name = connector.Name
	}
	translation, err := connector.Translate(name, conn, described.Name, captured)
	a.carryOver(translation)
	var pipeline producer.Config
	if err == nil {
		pipeline, err = a.importedPipeline(translation)
	}
	if err == nil {
		translation.CompareColumns(pipeline.Format)
		err = checkNothingDropped(s.Pipeline, pipeline)
	}
	if err := errors.Join(err, translation.CheckConsent(s.Import.Accept)); err != nil {
		return usagef("%s: %w", path, err)
	}
	return a.takeOver(ctx, database, pipeline, connector, translation)
}

// connectAs completes the settings for Kafka and the registry from the connector's. If the
// user has said how to connect to one of them, it takes nothing from the connector for that one.
func (a *app) connectAs(connector *connectorconfig.Connector, conn connectorconfig.Connection) error {
	s := a.settings
	security := map[string]string{}
	if s.Kafka.Encrypt == nil && s.Kafka.SASL == "" {
		kafka, err := connector.KafkaSecurity()
		if err != nil {
			return err
		}
		maps.Copy(security, kafka)
	}
	if s.Registry == "" {
		maps.Copy(security, connector.RegistrySecurity())
	}
	s.Brokers, s.Registry = conn.Brokers, conn.Registry
	if err := s.CompleteSecurity(security); err != nil {
		return err
	}
	return a.secureKafka()
}

// carryOver adds the settings that the user gave, and that a connector's file cannot.
func (a *app) carryOver(translation *connectorconfig.Translation) {
	s := a.settings
	for key, value := range s.Security() {
		translation.Set(key, value)
	}
	translation.Set("debezium-version", s.Pipeline.Format.Debezium.Version)
	if s.Pipeline.Format.Debezium.NullAsDefault {
		translation.Set("null-as-default", "true")
	}
	translation.Set("time-overflow", s.Pipeline.Format.Debezium.TimeOverflow)
	translation.Set("source-encrypt", s.SQLServer.Encrypt)
	translation.Set("source-ca", s.SQLServer.CA)
	translation.Set("source-server-name", s.SQLServer.ServerName)
	translation.Set("source-auth", s.SQLServer.Auth)
	translation.Set("source-client-cert", s.SQLServer.ClientCert)
	translation.Set("source-token-file", s.SQLServer.TokenFile)
	translation.Set("source-keytab", s.SQLServer.Keytab)
	if s.Source.TimeZone != nil {
		translation.Set("source-timezone", s.Source.TimeZone.String())
	}
}

// importedPipeline reads the translation back, so that the takeover checks just what `run` will do.
func (a *app) importedPipeline(translation *connectorconfig.Translation) (producer.Config, error) {
	imported, err := translation.Settings()
	if err != nil {
		return producer.Config{}, err
	}
	pipeline := imported.Pipeline
	pipeline.HashSalt = strings.Join(translation.Salts, "\n")
	pipeline.Kafka = a.kafka()
	pipeline.Logger = a.logger(a.Stderr)
	if pipeline.NeedsRegistry() {
		pipeline.Registry, err = a.registry()
	}
	return pipeline, err
}

// checkNothingDropped refuses the user's own settings for tables and columns. The imported
// file would lack them, and so would publish what they keep out.
func checkNothingDropped(given, imported producer.Config) error {
	const remedy = "as the import uses only the connector's configuration. Import without it, and leave tables and columns out with " +
		"--set table.exclude.list=... and --set column.exclude.list=..., or add your settings to the --output file before the first `ctcast run`"
	if len(given.Tables) > 0 && !slices.Equal(given.Tables, imported.Tables) {
		return errors.New("the setting `tables` would be lost, " + remedy)
	}
	if len(given.ExcludeTables) > 0 && !slices.Equal(given.ExcludeTables, imported.ExcludeTables) {
		return errors.New("the setting `exclude-tables` would be lost, " + remedy)
	}
	for _, pattern := range slices.Sorted(maps.Keys(given.TableSettings)) {
		if !reflect.DeepEqual(given.TableSettings[pattern], imported.TableSettings[pattern]) {
			return fmt.Errorf("the table-settings of %q in --config would be lost, %s", pattern, remedy)
		}
	}
	return nil
}

func (a *app) takeOver(ctx context.Context, database source.Source, pipeline producer.Config, connector *connectorconfig.Connector, translation *connectorconfig.Translation) error {
	s := a.settings
	topics, err := connector.OffsetTopics(s.Import.OffsetsTopic)
	if err != nil {
		return UsageError(err)
	}
	report := importReport{Pipeline: pipeline.Name, DryRun: s.DryRun, File: s.Import.Output, Findings: translation.Findings}
	report.Plan, err = producer.TakeOver(ctx, database, pipeline, producer.Takeover{
		Quiet: s.Import.Quiet, CleanStop: s.Import.StoppedCleanly, MovedKeys: slices.Contains(s.Import.Accept, movedKeys), DryRun: s.DryRun,
		VersionIsGuess: s.Pipeline.Format.Debezium.Version == "",
		Offset: func(ctx context.Context) (producer.ConnectorOffset, error) {
			if s.Import.OffsetsFile != "" {
				return connector.ReadOffsetFile(s.Import.OffsetsFile)
			}
			return connector.ReadOffset(ctx, pipeline.Kafka, topics)
		},
		// The file comes first: once there is state, the import cannot be repeated.
		Approve: func(plan *producer.TakeoverPlan) error {
			translation.Set("debezium-version", cmp.Or(s.Pipeline.Format.Debezium.Version, plan.Release))
			file, err := translation.YAML()
			report.Settings = string(file)
			if err != nil || s.DryRun {
				return err
			}
			return writeNewFile(report.File, file)
		},
	})
	if err != nil {
		return err
	}
	if s.JSON {
		return a.printJSON(report)
	}
	return report.write(a.Stdout)
}

// writeNewFile never overwrites. It accepts an identical file, as an interrupted import leaves one.
func writeNewFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
			return nil
		}
		return usagef("%s exists, and is left as it is; remove it, or choose another --output", path)
	}
	if err != nil {
		return usagef("%w; choose another --output", err)
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

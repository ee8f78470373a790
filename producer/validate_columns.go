package producer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// validateColumns refuses masks, skipped changes and source types that cannot be applied.
func (c Config) validateColumns() error {
	for table, settings := range c.TableSettings {
		if len(settings.Hash) > 0 && len(c.HashKey) < pseudonym.MinKeyBytes {
			return fmt.Errorf("hashing columns of %q needs a secret of at least %d bytes as --hash-key; `openssl rand -hex 32` makes one",
				table, pseudonym.MinKeyBytes)
		}
		if err := errors.Join(validateLengths(settings), c.validateSaltedHashes(settings.SaltedHash), validateSkip(settings.Skip)); err != nil {
			return fmt.Errorf("the settings of %q: %w", table, err)
		}
		wantsTypes := len(settings.SourceTypes.Columns)+len(settings.SourceTypes.Types) > 0
		if wantsTypes && c.Format.Encoding == schema.NativeAvro {
			return fmt.Errorf("`source-types` of %q applies only to Debezium's formats, as ctcast's own schemas always name the types; remove it", table)
		}
	}
	return nil
}

func validateLengths(settings TableSettings) error {
	for column, stars := range settings.Mask {
		if stars < 0 || stars > pseudonym.MostStars {
			return fmt.Errorf("the mask of column %q must have from 0 to %d asterisks", column, pseudonym.MostStars)
		}
	}
	for column, length := range settings.Truncate {
		if length < 0 {
			return fmt.Errorf("column %q cannot be truncated to a negative length", column)
		}
	}
	return nil
}

func (c Config) validateSaltedHashes(hashes []SaltedHash) error {
	for _, hash := range hashes {
		switch line := max(hash.SaltLine, 1); {
		case !slices.Contains(pseudonym.Algorithms(), hash.Algorithm):
			return fmt.Errorf("the algorithm of a salted hash must be one of %q", pseudonym.Algorithms())
		case hash.Version != 1 && hash.Version != 2:
			return errors.New("the version of a salted hash must be 1 or 2")
		case c.secrets().Salt(line) == "":
			return fmt.Errorf("`salted-hash` needs a salt on line %d of --hash-salt; give that as --hash-salt-file or CTCAST_HASH_SALT", line)
		}
	}
	return nil
}

func validateSkip(kinds []offsets.Skip) error {
	for _, kind := range kinds {
		if !slices.Contains(offsets.Skips(), kind) {
			return fmt.Errorf("`skip` can have only %q", offsets.Skips())
		}
	}
	return nil
}

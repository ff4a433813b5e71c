package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
)

const (
	// schemaVersion is the number of the last file in migrations.
	schemaVersion    = 1
	versionTable     = "sandmesh_migrations"
	migrationTimeout = 5 * time.Minute
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// isCurrent is the quick check that spares most starts a lock. A failed query means no: the table may not exist yet.
func isCurrent(ctx context.Context, pool *sql.DB) (bool, error) {
	var version int64
	known := pool.QueryRowContext(ctx, "SELECT MAX(version_id) FROM "+versionTable).Scan(&version) == nil
	if version > schemaVersion {
		return false, fmt.Errorf("its schema has version %d, and this Sandmesh knows only %d; upgrade Sandmesh, or restore a backup from before the upgrade", version, schemaVersion)
	}
	return known && version == schemaVersion, nil
}

// applyMigrations must run under a lock. types spells the column types that differ between databases.
func applyMigrations(ctx context.Context, pool *sql.DB, kind goose.Dialect, types *strings.Replacer) error {
	if current, err := isCurrent(ctx, pool); current || err != nil {
		return err
	}
	paths, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return err
	}
	var migrations []*goose.Migration
	for _, path := range paths {
		version, err := goose.NumericComponent(path)
		if err != nil {
			return err
		}
		statements, err := migrationFiles.ReadFile(path)
		if err != nil {
			return err
		}
		migrations = append(migrations, goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, types.Replace(string(statements)))
			return err
		}}, nil))
	}
	provider, err := goose.NewProvider(kind, pool, nil,
		goose.WithGoMigrations(migrations...), goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

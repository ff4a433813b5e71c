package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

const (
	// schemaVersion is the number of the last file in migrations.
	schemaVersion = 8
	versionTable  = "sandmesh_migrations"
	// migrationTimeout allows for indexing a large trail.
	migrationTimeout = time.Hour
	// migrationLock is negative, which no [owner] is.
	migrationLock int64 = -0x73616e646d657368

	selectVersion = "SELECT COALESCE(MAX(version_id), 0) FROM " + versionTable
	createVersion = "CREATE TABLE IF NOT EXISTS " + versionTable +
		" (id {serial}, version_id BIGINT NOT NULL, is_applied BOOLEAN NOT NULL)"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// isCurrent is the quick check that spares most starts a lock. A failed query means no: the table may not exist yet.
func isCurrent(ctx context.Context, pool *sql.DB) (bool, error) {
	var version int
	known := pool.QueryRowContext(ctx, selectVersion).Scan(&version) == nil
	return known && version == schemaVersion, checkVersion(version)
}

func checkVersion(version int) error {
	if version <= schemaVersion {
		return nil
	}
	return fmt.Errorf("its schema has version %d, and this Sandmesh knows only %d; "+
		"upgrade Sandmesh, or restore a backup from before the upgrade", version, schemaVersion)
}

// applyMigrations locks and migrates in one transaction, since a connection pooler may have no second one to give.
// types spells what differs between databases.
func applyMigrations(ctx context.Context, pool *sql.DB, kind dialect, types *strings.Replacer) error {
	paths, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return err
	}
	return onConnection(ctx, pool, func(conn *sql.Conn) error {
		return transact(ctx, conn, kind, access{writes: true}, func(s session) error {
			if err := kind.serialize(s, migrationLock); err != nil {
				return err
			}
			if err := s.exec(types.Replace(createVersion)); err != nil {
				return err
			}
			var version int
			if err := s.one([]any{&version}, selectVersion); err != nil {
				return err
			}
			for ; version < schemaVersion; version++ {
				statements, err := migrationFiles.ReadFile(paths[version])
				if err != nil {
					return err
				}
				note := fmt.Sprintf("INSERT INTO %s (version_id, is_applied) VALUES (%d, TRUE)", versionTable, version+1)
				if err := s.exec(types.Replace(string(statements)) + note); err != nil {
					return err
				}
			}
			return checkVersion(version)
		})
	})
}

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// files holds an archive's content by path, with slashes.
type files map[string][]byte

// packed is every file's time. Zip knows none before 1980.
var packed = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// manual collects what every archive has from the repository. Hidden files and .env files may be somebody's secrets.
func manual(repository fs.FS) (files, error) {
	content := files{}
	for _, root := range []string{
		"CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md", "docs", "examples",
	} {
		err := fs.WalkDir(repository, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".")
			if entry.IsDir() && (hidden || entry.Name() == "node_modules") {
				return fs.SkipDir
			}
			extension := path.Ext(name)
			if entry.Type().IsRegular() && !hidden && extension != ".go" && extension != ".env" {
				content[name], err = fs.ReadFile(repository, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return content, nil
}

func modeOf(name string) fs.FileMode {
	if strings.TrimSuffix(name, ".exe") == "sandmesh" {
		return 0o755
	}
	return 0o644
}

func tarGz(folder string, content files) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		header := &tar.Header{
			Name: folder + "/" + name, Mode: int64(modeOf(name)), Size: int64(len(content[name])), ModTime: packed,
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return out.Bytes(), err
}

func zipped(folder string, content files) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		header := &zip.FileHeader{Name: folder + "/" + name, Method: zip.Deflate, Modified: packed}
		header.SetMode(modeOf(name))
		file, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(content[name]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

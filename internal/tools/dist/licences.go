package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	licenceFolder = "third-party/"
	// sourceNotices gathers the licences that a component has in the comments of its code.
	sourceNotices = "NOTICES-IN-SOURCE"
	indexHead     = `What Sandmesh holds of others' work.
The folder of the same name has each one's licences and notices; where there is none, see the folder above.
The source of a Go module is what go mod download NAME@VERSION gets.

`
)

var (
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)(\.txt|\.md)?$`)
	noticeName  = regexp.MustCompile(`(?i)licen[cs]e|^(copying|copyright|notice|patents|authors|third.?party)`)
	codeName    = regexp.MustCompile(`\.(go|s|sh|py|js|json|ya?ml)$`)
	comment     = regexp.MustCompile(`(?m)(?:^[ \t]*//.*\n)+|^[ \t]*/\*(?s:.*?)\*/`)

	// grants begin the licences that get copied into code.
	grants = []string{"Permission is hereby granted", "Redistribution and use", "Permission to use, copy"}

	// allowed are the licences under which code may be in the program, by words that only their text has.
	allowed = map[string]*regexp.Regexp{
		"Apache-2.0":   regexp.MustCompile(`Apache License,? Version 2\.0`),
		"BSD-2-Clause": regexp.MustCompile(`Redistributions in binary form .{150,200} distribution\. THIS SOFTWARE`),
		"BSD-3-Clause": regexp.MustCompile(`Redistributions in binary form .{150,400} endorse or promote`),
		"ISC":          regexp.MustCompile(`Permission to use, copy, modify, and(/or)? distribute this software for`),
		"MIT":          regexp.MustCompile(`free of charge, to any person .{300,500} above copyright notice`),
		"MIT-0":        regexp.MustCompile(`MIT No Attribution`),
		"MPL-2.0":      regexp.MustCompile(`Mozilla Public License,? [Vv]ersion 2\.0`),
		"Unlicense":    regexp.MustCompile(`free and unencumbered software released into the public domain`),
	}
)

// addLicences adds each component's texts, and their index.
func addLicences(content files, all []component) {
	index := []byte(indexHead)
	for _, c := range all {
		index = fmt.Appendf(index, "%s: %s\n", strings.TrimSpace(c.id()+" "+c.version), c.licence)
		for name, text := range c.texts {
			content[licenceFolder+path.Join(c.id(), name)] = text
		}
	}
	content[licenceFolder+"INDEX"] = index
}

// licences returns an SPDX expression, and the licences and notices in and above the linked files.
func (s source) licences() (expression string, _ files, _ error) {
	root := os.DirFS(s.root)
	folders := map[string]bool{".": true}
	for _, file := range s.linked {
		for folder := path.Dir(file); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	texts, ids, licensed := files{}, map[string]bool{}, false
	for folder := range folders {
		entries, err := fs.ReadDir(root, folder)
		if err != nil {
			return "", nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeName.MatchString(entry.Name()) || codeName.MatchString(entry.Name()) {
				continue
			}
			name := path.Join(folder, entry.Name())
			if texts[name], err = fs.ReadFile(root, name); err != nil {
				return "", nil, err
			}
			if !licenceName.MatchString(entry.Name()) {
				continue
			}
			if !identify(texts[name], ids) {
				return "", nil, fmt.Errorf("its %s is none of the licences that internal/tools/dist allows", name)
			}
			licensed = licensed || folder == "."
		}
	}
	if !licensed {
		return "", nil, fmt.Errorf("there is no licence file in %s", s.root)
	}
	notices, err := noticesIn(root, s.linked)
	if len(notices) > 0 {
		texts[sourceNotices] = notices
	}
	return strings.Join(slices.Sorted(maps.Keys(ids)), " AND "), texts, err
}

// identify adds the allowed licences that the text holds to ids, and reports whether there is one.
func identify(text []byte, ids map[string]bool) (found bool) {
	words := strings.Join(strings.Fields(strings.ReplaceAll(string(text), "//", " ")), " ")
	for id, pattern := range allowed {
		if pattern.MatchString(words) {
			ids[id], found = true, true
		}
	}
	return found
}

// noticesIn returns each comment of these files that holds a licence, once.
func noticesIn(root fs.FS, names []string) (notices []byte, _ error) {
	hasGrant := func(text []byte) bool {
		return slices.ContainsFunc(grants, func(grant string) bool { return bytes.Contains(text, []byte(grant)) })
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		code, err := fs.ReadFile(root, name)
		if err != nil {
			return nil, err
		}
		if !hasGrant(code) {
			continue
		}
		for _, text := range comment.FindAll(code, -1) {
			if hasGrant(text) && !bytes.Contains(notices, text) {
				notices = fmt.Appendf(notices, "From %s:\n\n%s\n\n", name, text)
			}
		}
	}
	return notices, nil
}

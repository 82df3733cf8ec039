-- One invented report, saved twice.
PRAGMA application_id = 1163096688;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE revisions (
    report TEXT NOT NULL,
    revision INTEGER NOT NULL,
    saved TEXT NOT NULL,
    template TEXT NOT NULL,
    content TEXT NOT NULL,
    checksum TEXT NOT NULL,
    PRIMARY KEY (report, revision)
);
INSERT INTO "revisions" VALUES('f307a401bc2b',1,'2026-12-25T12:12:21+00:00','3f561ffcc5487759','{"id":"f307a401bc2b","written":"2026-12-25T12:12:21+00:00","template":"3f561ffcc5487759","note":"plot 7, 20 plants, aphids on 3 plants. weevils? slugs next time","record":{"plot":"7","plants":20,"findings":[{"pest":"aphid","name":"aphids","status":"present","count":3,"unit":"plants","percent":15,"threshold":null}],"not_checked":["slug"]},"evidence":{"plot":"plot 7","findings.0.count":"3 plants"},"flags":[{"field":"findings","reason":"\"weevils\" may be a further pest"}],"prose":{"summary":"Aphid (3 plants) was present."},"speed":{"seconds":4.5,"tokens_per_second":41.5,"drafted":40,"accepted":30,"power_mode":"saver"}}','f308f7fbd95870e0');
INSERT INTO "revisions" VALUES('f307a401bc2b',2,'2026-12-25T12:12:21+00:00','3f561ffcc5487759','{"id":"f307a401bc2b","written":"2026-12-25T12:12:21+00:00","template":"3f561ffcc5487759","note":"plot 7, 20 plants, aphids on 3 plants. weevils? slugs next time","record":{"plot":"Côte 9","plants":20,"findings":[{"pest":"aphid","name":"aphids","status":"present","count":3,"unit":"plants","percent":15,"threshold":null}],"not_checked":["slug"]},"evidence":{"plot":"plot 7","findings.0.count":"3 plants","plot.corrected":"corrected from 7"},"flags":[{"field":"findings","reason":"\"weevils\" may be a further pest"}],"prose":{"summary":"Plot: Côte 9. Plants: 20. Aphid (3 plants) was present. Slug was not checked."},"speed":{"seconds":4.5,"tokens_per_second":41.5,"drafted":40,"accepted":30,"power_mode":"saver"}}','ea7c12a6baec38c1');
CREATE TABLE templates (digest TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, checksum TEXT NOT NULL);
INSERT INTO "templates" VALUES('3f561ffcc5487759','plot','format = 1
title = "Plot visit"
subject = "a garden plot"
fields.plot = { type = "name" }
fields.plants = { type = "integer", units = ["plants"] }
findings = { key = "pest", choices = ["aphid", "slug"], units = ["plants"], share_of = "plants" }
sections.summary = { draft = "Summarise the visit." }
','5fd79c62bce82dd0');
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE sightings (
        dataset INTEGER NOT NULL, location TEXT NOT NULL, marks TEXT NOT NULL, UNIQUE (dataset, location, marks)
    );
INSERT INTO "sightings" VALUES(1,'/moved/data_val.bin','["057f753a71bd61001695f206dbd6e457", "0848f8b19a2e9cfb3f6dbb415fa01e1b", "3cba898a2cae61c246fff595e5d33a22", "3cd53ed46194dec1b646804a364e32a3", "573bc4d2f802bcd0981f7630a4032007", "6f12128f73ac0a7ddd5dbb5ef004d40a", "7d93b814f794bc409a126435a8e3bef7", "872c8693a7218faf0209241f2122336e", "8c027355acfc82669d37471c96a050ff", "a4dd92beeb374b88699c2a4a9625285e", "a60052a9902e43cbdbeb4939a8eb4165", "d81af2652e0111fae26acfa5cebf64cf"]');
CREATE TABLE verdicts (
        serial INTEGER PRIMARY KEY, dataset INTEGER NOT NULL,
        row INTEGER NOT NULL, clip TEXT NOT NULL, id TEXT, content TEXT NOT NULL,
        verdict TEXT, tags TEXT NOT NULL, note TEXT NOT NULL, reviewer TEXT NOT NULL, time TEXT NOT NULL
    );
INSERT INTO "verdicts" VALUES(1,1,3,'8d23f4c201da35c34eb82a68072ad500','clip3','a4dd92beeb374b88699c2a4a9625285e','bad','["\u00e9"]','a note','first','2026-12-25T09:38:48+00:00');
CREATE INDEX verdicts_by_dataset ON verdicts (dataset, serial);
COMMIT;
PRAGMA user_version = 1;

//! A tar archive that depends on nothing but its files' paths and content.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};

enum Entry {
    Folder,
    File { mode: u32, content: Vec<u8> },
}

/// Sorted, so a folder comes before what is in it. Root owns everything, and all times are zero.
#[derive(Default)]
pub(crate) struct Archive(BTreeMap<PathBuf, Entry>);

impl Archive {
    pub fn file(&mut self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) {
        self.add(path.as_ref(), Entry::File { mode: 0o644, content: content.into() });
    }

    pub fn program(&mut self, path: impl AsRef<Path>, content: Vec<u8>) {
        self.add(path.as_ref(), Entry::File { mode: 0o755, content });
    }

    fn add(&mut self, path: &Path, entry: Entry) {
        let path = path.strip_prefix("/").unwrap_or(path);
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.0.extend(folders.map(|folder| (folder.into(), Entry::Folder)));
        self.0.insert(path.into(), entry);
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        let mut builder = Builder::new(Vec::new());
        for (path, entry) in self.0 {
            let (kind, mode, content) = match entry {
                Entry::Folder => (EntryType::Directory, 0o755, Vec::new()),
                Entry::File { mode, content } => (EntryType::Regular, mode, content),
            };
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            builder.append_data(&mut header, path, content.as_slice())?;
        }
        builder.into_inner()
    }
}

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { serveFolder } from '../../lab/registries.ts';
import { MAVEN_REPOSITORY, PROJECT_DOCKERFILE } from '../../lab/tools.ts';
import { parity } from './kit.ts';

const PLUGINS = ['resources', 'compiler', 'surefire', 'jar'];
const TEST = 'mvn -B package | grep -oE "Tests run: [0-9]+, Failures: [0-9]+|BUILD [A-Z]+" | uniq';

/** Debian has one version of each plugin, which is not the one that Maven would ask for. */
function plugin(name: string): string {
  const id = `maven-${name}-plugin`;
  const [version] = readdirSync(join(MAVEN_REPOSITORY, 'org/apache/maven/plugins', id));
  return `<plugin><artifactId>${id}</artifactId><version>${version}</version></plugin>`;
}

parity({
  files: {
    'pom.xml': `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>till</artifactId><version>1.0</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>${PLUGINS.map(plugin).join('')}</plugins></build>
</project>
`,
    '.mvn/maven.config': '--settings=.mvn/settings.xml\n',
    '.mvn/jvm.config': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n',
    '.mvn/settings.xml': `<settings><mirrors><mirror>
  <id>company</id><mirrorOf>*</mirrorOf><url>http://maven.example.com/</url>
</mirror></mirrors></settings>
`,
    'src/main/java/Till.java': `public class Till {
  static int total() { return 42; }
  public static void main(String[] none) { System.out.println(total()); }
}
`,
    'src/test/java/TillTest.java': `public class TillTest {
  @org.junit.Test public void adds() { org.junit.Assert.assertEquals(42, Till.total()); }
}
`,
    '.sandy/Dockerfile': PROJECT_DOCKERFILE,
    '.gitignore': 'target\n',
  },
  serve: (w) => serveFolder(w, 'maven.example.com', MAVEN_REPOSITORY),
  // Java takes the home from /etc/passwd, where the lab's user has no entry.
  equip: (w) => Object.assign(w.env, { MAVEN_OPTS: `-Duser.home=${w.home}` }),
  generated: ['target'],
  jobs: [
    { name: 'Maven fetches, tests and packages', run: TEST, prints: /^Tests run: 1, Failures: 0\nBUILD SUCCESS\n$/ },
    { name: "the sandbox's jar runs", onHost: true, run: 'java -cp target/till-1.0.jar Till', prints: /^42\n$/ },
    {
      name: 'a failing test is reported, offline, from what the last run fetched',
      run: `sed -i s/42/41/ src/main/java/Till.java; ${TEST.replace('-B', '-B --offline')}`,
      prints: /^Tests run: 1, Failures: 1\nBUILD FAILURE\n$/,
      status: 1,
    },
    { name: 'Maven builds on', onHost: true, run: `git checkout -q .; ${TEST}`, prints: /BUILD SUCCESS/ },
  ],
});
